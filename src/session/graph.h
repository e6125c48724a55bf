/* Ties the nodes of PyTorch's autograd graph to the calls of layers that made them. PyTorch numbers
 * nodes as each thread makes them, so those between a call's entry and exit are that call's. Only
 * recent calls and nodes are remembered. */
#pragma once

#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

struct bb_layer_call {
    uint64_t caller; /* Or 0. */
    uint32_t node, stack;
    int64_t number; /* Among its layer's calls. */
    bool has_backward;
};

/* A zeroed one is off. */
struct bb_graph {
    struct bb_graph_slot *slots;
    BB_VEC(struct bb_layer_call) calls; /* A ring. */
    uint64_t last_call;
};

void bb_graph_switch_on(struct bb_graph *graph);
void bb_graph_deinit(struct bb_graph *graph);

/* Its id, or 0 while the graph is off. */
uint64_t bb_graph_add_call(struct bb_graph *graph, struct bb_layer_call call);

/* NULL for 0, or if it has been forgotten. It lasts until the next is added. */
struct bb_layer_call *bb_graph_call(const struct bb_graph *graph, uint64_t id);

/* The nodes that the calling thread has made since *next are those of `call`, which may be 0.
 * Updates *next, which starts as 0. */
void bb_graph_assign(struct bb_graph *graph, uint64_t *next, uint64_t call);

/* The call in which that thread of PyTorch's made that node, or 0. */
uint64_t bb_graph_maker(const struct bb_graph *graph, uint64_t thread, uint64_t number);
