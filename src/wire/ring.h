/* A ring of records in shared memory: any threads and signal handlers of one process write, and
 * the recorder reads.
 *
 * A writer claims space by moving `head`, fills it, and then stamps it with its own position. The
 * reader takes a record only once the stamp matches, so old bytes never need clearing. The data is
 * mapped twice in a row, so no record is split at the end. */
#pragma once

#include "base/macros.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct bb_ring_cursors {
    _Alignas(64) _Atomic uint64_t head;
    _Alignas(64) _Atomic uint64_t tail;
};

/* One process's view of a ring. It owns nothing. */
struct bb_ring {
    struct bb_ring_cursors *cursors;
    char *data;
    uint64_t size; /* A power of two. */
};

/* Space for `size` bytes, aligned to 8, or NULL unless `spare` more would still be free. Each claim
 * must be committed: it holds up all later records. Signal-safe, and never waits. */
BB_MUST_CHECK void *bb_ring_claim(const struct bb_ring *ring, uint32_t type, size_t size,
                                  size_t spare);

/* Publishes what bb_ring_claim() returned. Signal-safe. */
void bb_ring_commit(void *payload);

struct bb_ring_record {
    uint32_t type;
    uint32_t size;
    const void *payload; /* The writer's process can still scribble on it: trust nothing. */
};

/* The oldest record, valid until bb_ring_release(). False if it is not committed yet, or there is
 * none. Once the writers are dead, `abandoned` skips what they left unfinished. One reader only. */
BB_MUST_CHECK bool bb_ring_peek(const struct bb_ring *ring, bool abandoned,
                                struct bb_ring_record *out);
void bb_ring_release(const struct bb_ring *ring, const struct bb_ring_record *record);
