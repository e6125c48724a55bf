#include "agent/cuda/names.h"

#include "agent/link.h"
#include "base/hash.h"

enum {
    SLOTS = 1 << 14,
    PROBES = 8,
    LONGEST_NAME = 16 << 10, /* Templated kernels reach a few thousand characters. */
};

/* Only a cache: a name that is pushed out, or that two threads meet at once, is sent again. */
static _Atomic uint64_t sent[SLOTS];

uint64_t bb_cuda_name(const char *text, size_t length)
{
    uint64_t id = bb_hash_bytes(length, text, length) | 1;
    size_t first = (id >> 1) % SLOTS, vacant = first;
    for (size_t probe = 0; probe < PROBES; probe++) {
        size_t slot = (first + probe) % SLOTS;
        uint64_t found = atomic_load_explicit(&sent[slot], memory_order_acquire);
        if (found == id)
            return id;
        if (found == 0) {
            vacant = slot;
            break;
        }
    }

    length = BB_MIN(length, LONGEST_NAME);
    struct bb_wire_name *name = bb_link_claim(BB_RECORD_NAME, sizeof *name + length + 1);
    if (!name)
        return 0;
    name->id = id;
    memcpy(name->text, text, length);
    name->text[length] = '\0';
    bb_ring_commit(name);
    atomic_store_explicit(&sent[vacant], id, memory_order_release);
    return id;
}

void bb_cuda_names_forget(void)
{
    for (size_t slot = 0; slot < SLOTS; slot++)
        atomic_store_explicit(&sent[slot], 0, memory_order_relaxed);
}
