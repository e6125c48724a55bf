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

static inline bool bb_memory_word(struct bb_memory *memory, uint64_t address, uint64_t *out)
{
    return memory->read(memory, address, out, sizeof *out);
}
