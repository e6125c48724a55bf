/* One frame of a copied stack, and the step from it to its caller. */
#pragma once

#include "record/native/space.h"

struct bb_cursor {
    struct bb_space *space;
    const struct bb_snapshot *snapshot;
    struct bb_place *place;
    struct bb_registers registers;
    uint32_t known_registers;
};

static inline uint64_t bb_cursor_sp(const struct bb_cursor *cursor)
{
    return cursor->registers.value[BB_REGISTER_SP];
}

static inline uint64_t bb_cursor_pc(const struct bb_cursor *cursor)
{
    return cursor->registers.value[BB_REGISTER_PC];
}

/* False if the word is not in the copy. */
static inline bool bb_snapshot_read(const struct bb_snapshot *snapshot, uint64_t address,
                                    uint64_t *out)
{
    uint64_t offset = address - snapshot->address;
    if (snapshot->size < sizeof *out || offset > snapshot->size - sizeof *out)
        return false;
    memcpy(out, snapshot->stack + offset, sizeof *out);
    return true;
}

/* Whether a frame that ends here is the thread's first. */
bool bb_snapshot_is_top(const struct bb_snapshot *snapshot, uint64_t frame_end);

/* Where the frame ends by its rule. False if it has none, or that needs what is not known. */
bool bb_cursor_frame_end(const struct bb_cursor *cursor, uint64_t *out);

/* Moves to the caller of a frame that ends at `end`. On failure the cursor is untouched. */
bool bb_cursor_step(struct bb_cursor *cursor, uint64_t end, enum bb_trust trust);
