#include "session/tree.h"

void bb_tree_init(struct bb_tree *tree)
{
    *tree = (struct bb_tree){ .nodes = BB_MAP_OF(struct bb_tree_node),
                              .sites = BB_MAP_OF(struct bb_tree_site),
                              .parts = BB_MAP_OF(struct bb_tree_part) };
}

void bb_tree_deinit(struct bb_tree *tree)
{
    bb_map_free(&tree->nodes);
    bb_map_free(&tree->sites);
    bb_map_free(&tree->parts);
    bb_vec_free(&tree->open);
}

static struct bb_tree_node *node_at(const struct bb_tree *tree, uint32_t id)
{
    return bb_map_at(&tree->nodes, id - 1);
}

struct bb_tree_node bb_tree_node(const struct bb_tree *tree, uint32_t id)
{
    return id ? *node_at(tree, id) : (struct bb_tree_node){ 0 };
}

uint32_t bb_tree_layer_of(const struct bb_tree *tree, uint32_t id)
{
    return bb_tree_node(tree, bb_tree_node(tree, id).holder).key.subject;
}

static uint32_t add(struct bb_tree *tree, struct bb_tree_key key)
{
    bool added;
    struct bb_tree_node *node = bb_map_put(&tree->nodes, &key, &added);
    uint32_t id = bb_map_index(&tree->nodes, node) + 1;
    if (added) {
        struct bb_tree_node parent = bb_tree_node(tree, key.parent);
        node->holder = key.kind == BB_SCOPE_LAYER      ? id
                       : key.kind == BB_SCOPE_BACKWARD ? key.subject
                                                       : parent.holder;
        node->is_backward = key.kind == BB_SCOPE_BACKWARD || parent.is_backward;
        node->ns = BB_UNKNOWN;
    }
    return id;
}

uint32_t bb_tree_add_layer(struct bb_tree *tree, const struct bb_session_layers *layers,
                           uint32_t outer, uint32_t layer)
{
    uint32_t caller = bb_tree_layer_of(tree, outer), parent = bb_layer_at(layers, layer)->parent;
    uint32_t above = parent;
    while (above > caller)
        above = bb_layer_at(layers, above)->parent;
    /* A shared layer may be called from one that is not on its path. */
    if (above == caller && parent != caller)
        outer = bb_tree_add_layer(tree, layers, outer, parent);
    return add(tree, (struct bb_tree_key){ outer, BB_SCOPE_LAYER, layer });
}

uint32_t bb_tree_add_operator(struct bb_tree *tree, uint32_t outer, uint32_t type)
{
    return add(tree, (struct bb_tree_key){ outer, BB_SCOPE_OPERATOR, type });
}

uint32_t bb_tree_add_backward(struct bb_tree *tree, uint32_t forward)
{
    uint32_t caller = bb_tree_node(tree, node_at(tree, forward)->key.parent).holder;
    uint32_t parent = caller ? bb_tree_add_backward(tree, caller) : 0;
    return add(tree, (struct bb_tree_key){ parent, BB_SCOPE_BACKWARD, forward });
}

void bb_tree_count(struct bb_tree *tree, uint32_t id)
{
    node_at(tree, id)->calls++;
}

void bb_tree_charge(struct bb_tree *tree, struct bb_site_key site, int64_t ns)
{
    struct bb_tree_node *node = node_at(tree, site.node);
    if (!node->open_ns && ns)
        bb_vec_push(&tree->open, site.node);
    bb_figure_add(&((struct bb_tree_site *)bb_map_put(&tree->sites, &site, NULL))->ns, ns);
    bb_figure_add(&node->ns, ns);
    bb_figure_add(&node->open_ns, ns);
}

void bb_tree_close_group(struct bb_tree *tree, uint32_t group)
{
    bb_each(id, &tree->open) {
        struct bb_tree_part *part =
            bb_map_put(&tree->parts, &(struct bb_part_key){ group, *id }, NULL);
        bb_figure_add(&part->ns, node_at(tree, *id)->open_ns);
        node_at(tree, *id)->open_ns = 0;
    }
    tree->open.count = 0;
}

void bb_tree_forget_groups(struct bb_tree *tree)
{
    bb_map_free(&tree->parts);
    tree->open.count = 0;
    for (uint32_t id = 1; id <= tree->nodes.count; id++) {
        struct bb_tree_node *node = node_at(tree, id);
        node->open_ns = BB_MAX(node->ns, 0);
        if (node->open_ns)
            bb_vec_push(&tree->open, id);
    }
}

static int64_t charged(const struct bb_tree *tree, uint32_t group, uint32_t id)
{
    if (group == BB_ALL_GROUPS)
        return node_at(tree, id)->ns;
    const struct bb_tree_part *part = bb_map_find(&tree->parts, &(struct bb_part_key){ group, id });
    return part ? part->ns : 0;
}

struct bb_tree_time *bb_tree_times(const struct bb_tree *tree, uint32_t group)
{
    struct bb_tree_time *times = bb_alloc(tree->nodes.count + 1, sizeof *times);
    for (uint32_t id = (uint32_t)tree->nodes.count; id > 0; id--) {
        int64_t ns = charged(tree, group, id), inner_ns = times[id].total_ns;
        times[id].total_ns = BB_MAX(ns, inner_ns);
        times[id].own_ns = times[id].total_ns - inner_ns;
        bb_figure_add(&times[node_at(tree, id)->key.parent].total_ns, times[id].total_ns);
    }
    return times;
}
