#include "analysis/findings/findings.h"

#include "analysis/findings/draft.h"
#include "analysis/flops/kernel_counts.h"

#include <math.h>

/* A smaller gain is not worth a change, and a larger bound is not worth believing. */
#define SMALLEST_SPEEDUP 1.05
#define LARGEST_SPEEDUP 20

typedef BB_VEC(struct bb_draft) draft_list;

static struct bb_draft blank_draft(const struct bb_analysis *analysis)
{
    return (struct bb_draft){ .analysis = analysis, .profile = &analysis->profile };
}

static double speedup_of(const struct bb_draft *draft)
{
    return bb_speedup(draft->analysis->verdict.ns, draft->saved_ns);
}

static bool has_gain(const struct bb_draft *draft)
{
    return isnan(speedup_of(draft)) || speedup_of(draft) >= SMALLEST_SPEEDUP;
}

static void apply(const struct bb_analysis *analysis, bb_rule *const *rules, draft_list *drafts)
{
    for (; *rules; rules++) {
        struct bb_draft draft = blank_draft(analysis);
        if ((*rules)(&draft) && (has_gain(&draft) || draft.stands_without_gain))
            bb_vec_push(drafts, draft);
    }
}

static bool is_replaced(const draft_list *drafts, const struct bb_draft *general)
{
    bb_each(draft, drafts)
        if (draft->cause == general->cause && draft->replaces_its_cause &&
            (draft->frame == general->frame || draft->saved_ns >= general->saved_ns / 2))
            return true;
    return false;
}

static struct bb_phrase say_gain(const struct bb_draft *draft)
{
    double speedup = speedup_of(draft);
    if (isnan(speedup) || speedup >= LARGEST_SPEEDUP)
        return bb_say(": it is nearly all of the run");
    if (!has_gain(draft))
        return (struct bb_phrase){ "" };
    return bb_say(": up to %.*fx as fast", speedup < 1.095 ? 2 : 1, speedup);
}

static void publish(struct bb_analysis *analysis, const struct bb_draft *draft)
{
    struct bb_finding finding = {
        .kind = draft->kind,
        .cause = draft->cause,
        .evidence = bb_strdup(draft->evidence.text),
        .remedy = bb_format("%s.", draft->remedy.text),
        .text =
            bb_format("%s %s%s.", draft->evidence.text, draft->remedy.text, say_gain(draft).text),
        .frame = draft->frame,
        .speedup = draft->cause == BB_NO_CAUSE ? NAN : speedup_of(draft),
    };
    bb_vec_push(&analysis->findings, finding);
}

void bb_findings_add(struct bb_analysis *analysis)
{
    if (analysis->verdict.ns == 0)
        return;
    draft_list drafts = { 0 };
    /* Whoever asked for --memory looks for these first. */
    apply(analysis, bb_memory_rules, &drafts);
    bb_each(draft, &drafts)
        publish(analysis, draft);
    drafts.count = 0;
    /* The others would judge time that went to replaying kernels. */
    if (bb_profile_counts_kernels(&analysis->profile)) {
        bb_vec_free(&drafts);
        return;
    }

    /* No other part of a report shows it. */
    struct bb_draft slowdown = blank_draft(analysis);
    if (bb_draft_slowdown(&slowdown))
        publish(analysis, &slowdown);

    apply(analysis, bb_loader_rules, &drafts);
    apply(analysis, bb_thread_rules, &drafts);
    apply(analysis, bb_compiler_rules, &drafts);
    apply(analysis, bb_library_rules, &drafts);
    apply(analysis, bb_task_rules, &drafts);
    apply(analysis, bb_gpu_rules, &drafts);
    apply(analysis, bb_rank_rules, &drafts);
    apply(analysis, bb_flop_rules, &drafts);
    for (int cause = 0; cause < BB_CAUSE_COUNT; cause++) {
        struct bb_draft draft = blank_draft(analysis);
        draft.cause = cause;
        if (bb_draft_general(&draft) && has_gain(&draft) && !is_replaced(&drafts, &draft))
            bb_vec_push(&drafts, draft);
    }
    /* By gain, and among equals the more particular first. */
    while (drafts.count > 0) {
        struct bb_draft *best = drafts.items;
        bb_each(draft, &drafts)
            best = draft->saved_ns > best->saved_ns ? draft : best;
        publish(analysis, best);
        bb_vec_keep(draft, &drafts, draft != best);
    }
    bb_vec_free(&drafts);
}
