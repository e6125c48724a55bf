#include "session/steps.h"

#define MOST_OWN_GROUPS 100

/* Whether it is, beside more than half of the recent ones. */
static bool is_slow(const struct bb_session_steps *steps, int64_t ns)
{
    size_t known = BB_MIN(steps->kept.count, BB_RECENT_STEPS), faster = 0;
    for (size_t at = steps->kept.count - known; at < steps->kept.count; at++)
        faster += bb_step_is_slow(ns, steps->kept.items[at].ns);
    return 2 * faster > known;
}

static void end_step(struct bb_session_steps *steps, struct bb_tree *tree, int64_t time)
{
    struct bb_session_step step = { steps->start, BB_MAX(time - steps->start, 0), BB_STEPS_NONE };
    if (steps->count < BB_MOST_STEPS) {
        bool is_apart = steps->count < BB_LEADING_STEPS ||
                        (steps->own_groups < MOST_OWN_GROUPS && is_slow(steps, step.ns));
        step.group = is_apart ? BB_STEPS_FIRST + steps->own_groups++ : BB_STEPS_ORDINARY;
        bb_vec_push(&steps->kept, step);
    }
    steps->count++;
    steps->start += step.ns;
    bb_tree_close_group(tree, step.group);
}

void bb_session_steps_call(struct bb_session_steps *steps, struct bb_tree *tree, uint32_t layer,
                           int64_t time)
{
    if (steps->are_marked)
        return;
    if (layer == steps->leader) {
        end_step(steps, tree, time);
    } else if (!steps->leader) {
        steps->leader = layer;
        steps->start = time;
    }
}

void bb_session_steps_mark(struct bb_session_steps *steps, struct bb_tree *tree, int64_t time)
{
    if (!steps->are_marked) {
        bb_vec_free(&steps->kept);
        *steps = (struct bb_session_steps){ .are_marked = true };
        bb_tree_forget_groups(tree);
    }
    end_step(steps, tree, time);
}

void bb_session_steps_finish(struct bb_session_steps *steps, struct bb_tree *tree, int64_t time)
{
    if (steps->leader)
        end_step(steps, tree, time);
    bb_tree_close_group(tree, BB_STEPS_NONE);
}
