#include "agent/model/autograd.h"

#include "base/hash.h"
#include "base/macros.h"
#include "torch/record_function.h"

#include <stdatomic.h>

/* A graph with more nodes than this forgets its first. Each slot holds a tag and a scope. */
static _Atomic uint64_t slots[1 << 18];

static uint64_t (*current_thread)(void);
static uint64_t (*_Atomic peek)(void);

void bb_autograd_connect(uint64_t (*thread)(void), uint64_t (*next_number)(void))
{
    current_thread = thread;
    peek = next_number;
}

uint64_t bb_autograd_next(void)
{
    return peek ? bb_graph_node(current_thread(), peek()) : 0;
}

static _Atomic uint64_t *slot_of(uint64_t graph_node)
{
    return &slots[(bb_hash_word(0, graph_node >> 32) + graph_node) % BB_COUNT(slots)];
}

static uint64_t tag_of(uint64_t graph_node)
{
    return bb_hash_word(0, graph_node) >> 32;
}

void bb_autograd_remember(uint64_t first, uint64_t end, uint32_t forward)
{
    for (uint64_t node = end - BB_MIN(end - first, BB_COUNT(slots)); node < end; node++)
        atomic_store_explicit(slot_of(node), tag_of(node) << 32 | forward, memory_order_relaxed);
}

uint32_t bb_autograd_recall(uint64_t graph_node)
{
    uint64_t slot = atomic_load_explicit(slot_of(graph_node), memory_order_relaxed);
    return slot >> 32 == tag_of(graph_node) ? (uint32_t)slot : 0;
}

void bb_autograd_forget(void)
{
    for (size_t i = 0; i < BB_COUNT(slots); i++)
        if (atomic_load_explicit(&slots[i], memory_order_relaxed))
            atomic_store_explicit(&slots[i], 0, memory_order_relaxed);
}
