#include "session/graph.h"

#include "base/hash.h"
#include "torch/record_function.h"

#define SLOT_COUNT (UINT64_C(1) << 18)
#define MOST_CALLS (UINT64_C(1) << 18)

struct bb_graph_slot {
    uint64_t name, call;
};

void bb_graph_switch_on(struct bb_graph *graph)
{
    if (!graph->slots)
        graph->slots = bb_alloc(SLOT_COUNT, sizeof *graph->slots);
}

void bb_graph_deinit(struct bb_graph *graph)
{
    free(graph->slots);
    bb_vec_free(&graph->calls);
}

uint64_t bb_graph_add_call(struct bb_graph *graph, struct bb_layer_call call)
{
    if (!graph->slots)
        return 0;
    if (graph->calls.count < MOST_CALLS)
        bb_vec_push(&graph->calls, call);
    else
        graph->calls.items[graph->last_call % MOST_CALLS] = call;
    return ++graph->last_call;
}

struct bb_layer_call *bb_graph_call(const struct bb_graph *graph, uint64_t id)
{
    bool is_kept = id && graph->last_call - id < MOST_CALLS;
    return is_kept ? &graph->calls.items[(id - 1) % MOST_CALLS] : NULL;
}

static struct bb_graph_slot *slot_of(const struct bb_graph *graph, uint64_t name)
{
    return &graph->slots[(bb_hash_word(0, name >> 44) + name) % SLOT_COUNT];
}

void bb_graph_assign(struct bb_graph *graph, uint64_t *next, uint64_t call)
{
    if (!graph->slots)
        return;
    uint64_t end = bb_graph_node(bb_torch.thread(), bb_torch.next_number());
    uint64_t count = call && *next ? BB_MIN(end - *next, SLOT_COUNT) : 0;
    for (uint64_t name = end - count; name < end; name++)
        *slot_of(graph, name) = (struct bb_graph_slot){ name, call };
    *next = end;
}

uint64_t bb_graph_maker(const struct bb_graph *graph, uint64_t thread, uint64_t number)
{
    const struct bb_graph_slot *slot = slot_of(graph, bb_graph_node(thread, number));
    return slot->name == bb_graph_node(thread, number) ? slot->call : 0;
}
