#include "analysis/call_tree.h"

const struct bb_weight_text bb_weight_texts[BB_WEIGHT_COUNT] = {
    [BB_WEIGHT_WALL] = { "wall", "nanoseconds", "Wall time", "a run that has begun" },
    [BB_WEIGHT_THREADS] = { "threads", "nanoseconds", "All threads", "a run that has begun" },
    [BB_WEIGHT_CPU] = { "cpu", "nanoseconds", "CPU", "a run that boundby sampled" },
    [BB_WEIGHT_GPU] = { "gpu", "nanoseconds", "GPU", "GPU work" },
    [BB_WEIGHT_MEMORY] = { "memory", "bytes", "Memory at the peak", "`run --memory`" },
    [BB_WEIGHT_ALLOCATED] = { "allocated", "bytes", "All allocations", "`run --memory`" },
    [BB_WEIGHT_GPU_MEMORY] = { "gpu_memory", "bytes", "GPU memory at the peak",
                               "`run --memory` and a GPU" },
    [BB_WEIGHT_FLOPS] = { "flops", "count", "FLOPs", "`run --flops`" },
};

static bb_id child_of(struct bb_call_tree *tree, bb_id parent, enum bb_node_kind kind, bb_id id)
{
    struct bb_node_key key = { parent, kind, id };
    return bb_map_index(&tree->nodes, bb_map_put(&tree->nodes, &key, NULL));
}

struct bb_call_tree bb_call_tree_empty(const struct bb_analysis *analysis)
{
    struct bb_call_tree tree = {
        .analysis = analysis,
        .nodes = BB_MAP_OF(struct bb_node),
        .loads = BB_MAP_OF(struct bb_load),
        .node_of_stack = bb_alloc(analysis->profile.stacks.count, sizeof(bb_id)),
    };
    child_of(&tree, 0, BB_NODE_FRAME, 0);
    return tree;
}

void bb_call_tree_deinit(struct bb_call_tree *tree)
{
    bb_map_free(&tree->nodes);
    bb_map_free(&tree->loads);
    free(tree->node_of_stack);
}

static bb_id place_stack(struct bb_call_tree *tree, bb_id above, bb_id stack)
{
    const struct bb_stack_row *stacks = tree->analysis->profile.stacks.items;
    bool is_from_root = above == 0;
    BB_VEC(bb_id) missing = { 0 }; /* No recursion, since a file decides the depth. */
    for (; stack && !(is_from_root && tree->node_of_stack[stack]); stack = stacks[stack].parent)
        bb_vec_push(&missing, stack);
    bb_id node = stack ? tree->node_of_stack[stack] : above;
    while (missing.count > 0) {
        stack = missing.items[--missing.count];
        node = child_of(tree, node, BB_NODE_FRAME, stacks[stack].frame);
        if (is_from_root)
            tree->node_of_stack[stack] = node;
    }
    bb_vec_free(&missing);
    return node;
}

static bb_id place_operation(struct bb_call_tree *tree, bb_id node, bb_id operation)
{
    return operation ? child_of(tree, node, BB_NODE_OPERATION, operation) : node;
}

bb_id bb_call_tree_place(struct bb_call_tree *tree, bb_id stack, bb_id operation)
{
    return place_operation(tree, place_stack(tree, 0, stack), operation);
}

struct bb_node_facts bb_call_tree_describe(const struct bb_call_tree *tree, bb_id node)
{
    const struct bb_profile *profile = &tree->analysis->profile;
    const struct bb_node_key *key = bb_call_tree_node(tree, node);
    struct bb_node_facts facts = { .name = "[no known place]", .kind = "marker", .file = "" };
    if (key->kind == BB_NODE_OPERATION) {
        const struct bb_operation_row *operation = &profile->operations.items[key->id];
        facts.name = operation->name;
        facts.kind = bb_operation_kind_names[operation->kind];
    } else if (key->id) {
        const struct bb_frame_row *frame = &profile->frames.items[key->id];
        const struct bb_function_row *function = &profile->functions.items[frame->function];
        facts = (struct bb_node_facts){
            .name = function->name,
            .kind = bb_function_kind_names[function->kind],
            .file = profile->files.items[frame->file ? frame->file : function->file].path,
            .line = frame->line,
            .first_line = function->line,
            .is_users = bb_frame_is_users(profile, frame),
        };
    }
    return facts;
}

static void add(struct bb_call_tree *tree, struct bb_load_key key, double value)
{
    if (value <= 0)
        return;
    ((struct bb_load *)bb_map_put(&tree->loads, &key, NULL))->value += value;
    tree->totals[key.weight] += value;
}

static void add_time(struct bb_call_tree *tree, enum bb_weight weight, const bb_time_rows *rows)
{
    bb_each(row, rows) {
        /* A pool's thread goes below the line that waited for it. */
        bb_id node = place_stack(tree, place_stack(tree, 0, row->waiter_stack), row->stack);
        node = place_operation(tree, node, row->operation);
        add(tree, (struct bb_load_key){ weight, row->thread, node, row->cause }, (double)row->ns);
    }
}

/* A loader has one cause whether it works or waits, but each of its waits has a row. */
static void add_cpu_time(struct bb_call_tree *tree)
{
    const struct bb_profile *profile = &tree->analysis->profile;
    BB_AUTO_FREE int64_t *blocked_ns = bb_alloc(profile->stacks.count, sizeof *blocked_ns);
    bb_each(row, &profile->wait_time)
        blocked_ns[row->stack] += row->cause == BB_CAUSE_DATA ? row->ns : 0;
    bb_each(row, &profile->thread_time) {
        bool is_loading = row->cause == BB_CAUSE_DATA;
        if (!is_loading && !bb_cause_is_running(row->cause))
            continue;
        int64_t waited_ns = is_loading ? BB_MIN(blocked_ns[row->stack], row->ns) : 0;
        blocked_ns[row->stack] -= waited_ns;
        bb_id node = place_stack(tree, 0, row->stack);
        add(tree, (struct bb_load_key){ BB_WEIGHT_CPU, row->thread, node, row->cause },
            (double)(row->ns - waited_ns));
    }
}

static void add_amount(struct bb_call_tree *tree, enum bb_weight weight, bb_id node, double value)
{
    add(tree, (struct bb_load_key){ weight, 0, node, BB_NO_CAUSE }, value);
}

static void add_memory(struct bb_call_tree *tree)
{
    bb_each(site, &tree->analysis->profile.memory_sites) {
        struct bb_peak_bytes peak = bb_allocations_at_peak(&tree->analysis->memory, site);
        bb_id node = bb_call_tree_place(tree, site->stack, 0);
        add_amount(tree, BB_WEIGHT_MEMORY, node, (double)peak.host);
        add_amount(tree, BB_WEIGHT_GPU_MEMORY, node, (double)peak.gpu);
        if (bb_heap_is_on_host(site->heap))
            add_amount(tree, BB_WEIGHT_ALLOCATED, node, site->allocated_bytes);
    }
}

static void add_flops(struct bb_call_tree *tree)
{
    const struct bb_profile *profile = &tree->analysis->profile;
    bb_each(row, &profile->flop_counts)
        add_amount(tree, BB_WEIGHT_FLOPS, bb_call_tree_place(tree, row->stack, 0), row->flops);
    bb_id of_traces = profile->flop_counts.count ? 0 : bb_profile_metric(profile, BB_METRIC_FLOPS);
    bb_each(row, &profile->amounts)
        if (of_traces && row->metric == of_traces)
            add_amount(tree, BB_WEIGHT_FLOPS, bb_call_tree_place(tree, row->stack, 0), row->value);
}

void bb_call_tree_weigh(struct bb_call_tree *tree)
{
    const struct bb_profile *profile = &tree->analysis->profile;
    add_time(tree, BB_WEIGHT_WALL, &profile->path_time);
    add_time(tree, BB_WEIGHT_THREADS, &profile->thread_time);
    if (!bb_analysis_run(tree->analysis)->is_imported)
        add_cpu_time(tree);
    bb_each(row, &profile->gpu_time) {
        bb_id node = bb_call_tree_place(tree, row->stack, row->operation);
        enum bb_cause cause = bb_operation_cause(profile->operations.items[row->operation].kind);
        add(tree, (struct bb_load_key){ BB_WEIGHT_GPU, row->thread, node, cause }, (double)row->ns);
    }
    add_memory(tree);
    add_flops(tree);
}
