/* Reads this process's memory at addresses that may be garbage. Signal-safe; changes errno. */
#pragma once

#include "cpython/memory.h"

/* Remembers the pages that it has checked, so it must live no longer than one walk. */
struct bb_own_memory {
    struct bb_memory memory;
    uint64_t readable_pages[16];
};

void bb_own_memory_init(struct bb_own_memory *own);

/* How many of the `size` bytes from `address` on can be read. */
size_t bb_own_memory_extent(struct bb_own_memory *own, uint64_t address, size_t size);
