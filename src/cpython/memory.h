/* The memory of a process, this one or another, read without any risk of a fault. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Embed it as the first member of the reader's own state. */
struct bb_memory {
    /* False if any of it is unreadable. */
    bool (*read)(struct bb_memory *memory, uint64_t address, void *out, size_t size);
    /* The memory is this process's, so what is known to be mapped may be read in place. */
    bool is_own;
};

/* The word at `offset` in a struct, or 0 if the struct's address is 0 or it cannot be read. */
static inline uint64_t bb_memory_field(struct bb_memory *memory, uint64_t base, int64_t offset)
{
    uint64_t word;
    return base && memory->read(memory, base + (uint64_t)offset, &word, sizeof word) ? word : 0;
}
