/* The findings on time that goes to a JIT compiler. */
#include "analysis/findings/draft.h"
#include "analysis/findings/landmarks.h"
#include "base/clock.h"

#include <string.h>

#define PIPELINE_REMEDY                                                                            \
    "That is tf.data starting a pipeline, as Keras does for each epoch and each predict(). Make "  \
    "epochs longer, and call predict_on_batch() in a loop"

/* The remedies, by a folder that the compiler's frames lie in. The last row fits any. */
static const struct compiler {
    const char *folder, *once, *again;
} compilers[] = {
    { "/jax/_src/", "Set JAX_COMPILATION_CACHE_DIR, and keep shapes and types fixed",
      "Pad to a few shapes, and jit each function once; JAX_EXPLAIN_CACHE_MISSES=1 says what "
      "changed" },
    { "/tensorflow/python/data/", PIPELINE_REMEDY, PIPELINE_REMEDY },
    { "/tensorflow/python/", "Trace once and save the model, or run a short job eagerly",
      "Pass tensors, not Python numbers, make each tf.function once, and give it an "
      "input_signature" },
    { "/numba/", "Pass cache=True to Numba's decorators, so that later runs load the code",
      "Decorate each function once, not in a loop, and keep its arguments' types the same" },
    { "", "Turn on the compiler's disk cache, and keep shapes and types fixed",
      "Keep shapes, types and constants the same between calls, or mark them dynamic; "
      "TORCH_LOGS=recompiles says what changed" },
};

static const struct compiler *compiler_of(const struct bb_profile *profile, bb_id stack)
{
    const struct compiler *compiler = compilers;
    while (*compiler->folder && !bb_stack_passes_through(profile, stack, compiler->folder))
        compiler++;
    return compiler;
}

/* Whether the steady steps compile as a rule, and not just once, as for a first evaluation. */
static bool steps_keep_compiling(const struct bb_analysis *analysis)
{
    struct bb_tally groups = { 0 };
    bb_each(row, &analysis->profile.path_time)
        if (bb_phase_of(analysis->sites, row) == BB_PHASE_COMPILE &&
            bb_steps_are_steady(analysis->verdict.steps, row->step_group))
            bb_tally_add(&groups, (bb_id)row->step_group, row->ns);
    struct bb_leader group = bb_tally_finish(&groups);
    return group.id && (group.id == BB_STEPS_ORDINARY || group.share < 0.4);
}

/* Numba's remedies where its disk cache is already on, or cannot be. */
static void advise_on_numbas_cache(struct bb_draft *draft, const struct bb_choice *compiling)
{
    const double trifle = 0.05;
    int64_t ns = draft->saved_ns, stages_ns = 0;
    bool uses_cache = false;
    bb_each(row, &draft->profile->path_time) {
        if (!bb_choice_takes(draft->analysis, compiling, row))
            continue;
        bb_id stack = bb_blamed_stack(row);
        uses_cache |= bb_stack_passes_through(draft->profile, stack, "/numba/core/caching.py");
        if (bb_stack_passes_through(draft->profile, stack, "/numba/core/compiler_machinery.py"))
            stages_ns += row->ns;
    }
    if (draft->analysis->roofline.is_counted) {
        draft->remedy = bb_say(
            "With --flops, boundby bypasses Numba's disk cache, so judge this by a plain run");
    } else if (uses_cache && bb_share(stages_ns, ns) < trifle) {
        draft->evidence = bb_say(
            "Starting Numba and loading from its cache takes %s of the time, most of all in %s.",
            bb_draft_share(draft, ns).text, bb_draft_place(draft).text);
        draft->remedy = bb_say("Each process pays that once, so do more work in each");
    } else if (uses_cache) {
        draft->remedy =
            bb_say("The next run loads what has cache=True; the rest is compiled each time");
    }
}

static bool compilation(struct bb_draft *draft)
{
    const struct bb_analysis *analysis = draft->analysis;
    const struct bb_choice compiling = { .phases = BB_ONLY(BB_PHASE_COMPILE) };
    struct bb_portion portion = bb_portion_find(analysis, &compiling);
    if (!portion.frame.id)
        return false;
    const struct compiler *compiler = compiler_of(draft->profile, portion.stack.id);

    /* One line compiles again if it does so on and off, or if PyTorch looked for the reason. */
    int64_t first = INT64_MAX, last = 0, ns = portion.ns;
    bb_each(row, &draft->profile->path_time) {
        const struct bb_site_facts *site = &analysis->sites[bb_blamed_stack(row)];
        if (bb_phase_of(analysis->sites, row) == BB_PHASE_COMPILE && !site->is_startup &&
            site->frame == portion.frame.id) {
            first = BB_MIN(first, row->first_ns);
            last = BB_MAX(last, row->last_ns);
        }
    }
    int64_t longest_once = 2 * (ns + bb_causes_sum(&analysis->verdict.aside)) + 2 * BB_SECOND;
    bool repeats = last - first > longest_once || steps_keep_compiling(analysis) ||
                   bb_profile_has_function(draft->profile, "recompilation_reason");
    bb_draft_begin_on(draft, repeats ? "recompilation" : "compilation", &portion);
    draft->evidence = bb_say("Compiling takes %s of the time, most of all %sin %s.",
                             bb_draft_share(draft, ns).text, repeats ? "again and again " : "",
                             bb_draft_place(draft).text);
    draft->remedy = bb_say("%s", repeats ? compiler->again : compiler->once);
    if (!repeats && strcmp(compiler->folder, "/numba/") == 0)
        advise_on_numbas_cache(draft, &compiling);
    return true;
}

bb_rule *const bb_compiler_rules[] = { compilation, NULL };
