/* The tree of layers as a person would sketch it, with repeated blocks folded into one. */
#pragma once

#include "analysis/layers.h"

struct bb_outline_row {
    size_t parent; /* Its index, or SIZE_MAX. */
    int depth;
    bb_id first, last; /* Of the siblings that it folds; the same if there is one. */
    int64_t repeats;   /* How many those are. */
    bool is_leaf;
    struct bb_layer sum; /* Of those, in all of the parent's repeats. It has no path. */
};

/* In the model's order, each before its children. The caller frees it. */
typedef BB_VEC(struct bb_outline_row) bb_outline;

bb_outline bb_outline_make(const struct bb_profile *profile, const struct bb_layers *layers);

/* The costliest leaf, as "blocks.*.mlp.fc1", which the caller frees; or NULL if there is none. */
char *bb_outline_heaviest(const struct bb_profile *profile, const struct bb_layers *layers,
                          struct bb_outline_row *out);
