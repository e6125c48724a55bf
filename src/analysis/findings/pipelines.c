#include "analysis/findings/pipelines.h"

#include "analysis/findings/landmarks.h"
#include "analysis/findings/other_side.h"
#include "analysis/tally.h"

#include <fnmatch.h>
#include <string.h>

/* The stack of the critical path that waits longest for data. */
static bb_id longest_wait(const struct bb_draft *draft)
{
    struct bb_tally stacks = { 0 };
    bb_each(row, &draft->profile->path_time)
        if (row->cause == BB_CAUSE_DATA &&
            bb_verdict_covers(&draft->analysis->verdict, draft->analysis->sites, row))
            bb_tally_add(&stacks, row->stack, row->ns);
    return bb_tally_finish(&stacks).id;
}

/* The outermost function that is one of TensorFlow's operations, or 0. */
static bb_id operation_in(const struct bb_profile *profile, bb_id stack)
{
    bb_id found = 0;
    for (; stack; stack = profile->stacks.items[stack].parent) {
        bb_id function = bb_innermost_frame(profile, stack)->function;
        if (fnmatch("tensorflow::*Op*::Compute", profile->functions.items[function].name, 0) == 0)
            found = function;
    }
    return found;
}

/* What the threads on the other side did, where that was none of the user's lines. */
static struct bb_phrase say_operation(const struct bb_profile *profile)
{
    struct bb_tally operations = { 0 };
    bb_each(row, &profile->wait_time) {
        bb_id found = row->cause == BB_CAUSE_DATA ? operation_in(profile, row->other_stack) : 0;
        if (found)
            bb_tally_add(&operations, found, row->ns);
    }
    struct bb_leader leader = bb_tally_finish(&operations);
    if (!leader.id)
        return (struct bb_phrase){ "" };
    const char *name = profile->functions.items[leader.id].name, *end = name + strcspn(name, "<");
    if (!*end)
        end -= strlen("::Compute");
    const char *start = end;
    while (start > name && start[-1] != ':')
        start--;
    return bb_say(" Its busiest operation is %.*s.", (int)(end - start), start);
}

/* Whether the other side was mostly a keras.utils.PyDataset, which Keras wraps in tf.data. */
static bool waits_for_py_dataset(const struct bb_profile *profile)
{
    int64_t balance = 0;
    bb_each(row, &profile->wait_time) {
        if (row->cause != BB_CAUSE_DATA || !row->other_stack)
            continue;
        bool is_in = bb_stack_passes_through(profile, row->other_stack, "/py_dataset_adapter.py");
        balance += is_in ? row->ns : -row->ns;
    }
    return balance > 0;
}

static bool ends_iterator(const struct bb_profile *profile, bb_id stack)
{
    for (; stack; stack = profile->stacks.items[stack].parent)
        if (strstr(profile->functions.items[bb_innermost_frame(profile, stack)->function].name,
                   "::~IteratorResource"))
            return true;
    return false;
}

/* A sleep or a read in a pool's thread, as opposed to work or a wait for the GIL. */
static bool only_waits(const struct bb_other_side *side)
{
    return side->cause == BB_CAUSE_IO || side->cause == BB_CAUSE_SLEEP;
}

static struct bb_phrase advise_tf_data(const struct bb_other_side *side, bool is_python,
                                       long idle_cores)
{
    const char *parallel = "give map() or interleave() num_parallel_calls=tf.data.AUTOTUNE, and "
                           "end with prefetch()";
    if (side->ns && only_waits(side))
        return bb_say("That is a wait, which parallel calls overlap: %s", parallel);
    if (is_python)
        return bb_say("Python runs one call at a time, so write that with TensorFlow's "
                      "operations, or cache() its results");
    if (idle_cores == 0)
        return bb_say("No core is idle, so make that cheaper, or cache() its results");
    return bb_say("If it does not yet use the idle cores, %s; else cache() what repeats", parallel);
}

static struct bb_phrase advise_keras(const struct bb_other_side *side)
{
    return bb_say("Make batches in a keras.utils.PyDataset with more workers%s",
                  side->ns && only_waits(side)
                      ? ""
                      : ", and with use_multiprocessing=True if they run Python");
}

bool bb_pipeline_explain(struct bb_draft *draft, const char *starving, long idle_cores)
{
    const struct bb_profile *profile = draft->profile;
    bb_id stack = longest_wait(draft);
    bool is_tf_data = bb_stack_passes_through(profile, stack, "/tensorflow/python/") ||
                      bb_stack_passes_through(profile, stack, "/libtensorflow");
    if (bb_stack_passes_through(profile, stack, "/torch/utils/data/") ||
        (!is_tf_data && !bb_stack_passes_through(profile, stack, "/keras/src/")))
        return false;

    if (ends_iterator(profile, stack)) {
        draft->evidence = bb_say("In %s %s, mostly for tf.data's autotuner as an iterator ends.",
                                 bb_draft_place(draft).text, starving);
        draft->remedy = bb_say("Set autotune.enabled to False in the dataset's options, and choose "
                               "its buffers and parallel calls yourself; give Keras such a dataset "
                               "in place of arrays");
        return true;
    }

    is_tf_data = is_tf_data && !waits_for_py_dataset(profile);
    const char *name = is_tf_data ? "the tf.data pipeline" : "Keras's loader";
    struct bb_other_side side = bb_other_side_find(draft->analysis, BB_CAUSE_DATA, 0);
    bool is_elsewhere =
        side.share * (double)side.ns > (double)bb_draft_time_of(draft, BB_CAUSE_DATA) / 4 &&
        bb_frame_is_users(profile, &profile->frames.items[side.frame]);
    if (is_elsewhere) {
        draft->frame = side.frame;
        draft->evidence = bb_say("While %s, %s spends %s of that in %s.", starving, name,
                                 bb_say_percent(side.share).text, bb_draft_place(draft).text);
    } else {
        draft->evidence =
            bb_say("In %s %s, for want of batches from %s.%s", bb_draft_place(draft).text, starving,
                   name, say_operation(profile).text);
    }
    draft->remedy =
        is_tf_data ? advise_tf_data(&side, is_elsewhere, idle_cores) : advise_keras(&side);
    return true;
}
