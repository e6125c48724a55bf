#include "agent/cuda/texts.h"

#include "base/hash.h"

#include <stdatomic.h>

enum {
    SLOTS = 1 << 14,
    PROBES = 32,
};

/* Pages that are never written cost nothing. */
static char arena[1 << 20];
static _Atomic size_t arena_used;
static const char *_Atomic slots[SLOTS];

static const char *copy(const char *text, size_t size)
{
    size_t at = atomic_fetch_add(&arena_used, size);
    return at + size <= sizeof arena ? memcpy(arena + at, text, size) : NULL;
}

const char *bb_cuda_text_keep(const char *text)
{
    size_t size = strlen(text) + 1;
    uint64_t hash = bb_hash_bytes(0, text, size);
    for (size_t probe = 0; probe < PROBES; probe++) {
        const char *_Atomic *slot = &slots[(hash + probe) % SLOTS];
        const char *found = atomic_load(slot);
        if (!found) {
            const char *kept = copy(text, size);
            if (!kept || atomic_compare_exchange_strong(slot, &found, kept))
                return kept;
        }
        if (strcmp(found, text) == 0)
            return found;
    }
    return NULL;
}
