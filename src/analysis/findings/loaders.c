/* The finding on a data loader that does not keep up. */
#include "analysis/findings/draft.h"
#include "analysis/findings/landmarks.h"
#include "analysis/findings/other_side.h"
#include "analysis/findings/pipelines.h"

#include <math.h>

/* Those that the program may use, and that neither it nor others did. -1 if that is unknown. */
static long idle_cores(const struct bb_draft *draft)
{
    const struct bb_uses *whole = &draft->analysis->resources.whole;
    int64_t cores = bb_analysis_run(draft->analysis)->cores;
    double unused =
        whole->of[BB_RESOURCE_MACHINE_CORES].mean - whole->of[BB_RESOURCE_MACHINE_CPU].mean;
    double idle = fmin((double)cores - draft->analysis->gains.cores_used, unused);
    return cores ? lround(BB_CLAMP(idle, 0, 1e4)) : -1;
}

/* Each worker takes an equal part of the loading, all of which hides once they keep up. */
static void advise_workers(struct bb_draft *draft, int workers, bool needs_cores)
{
    int64_t cores = bb_analysis_run(draft->analysis)->cores;
    long idle = idle_cores(draft);
    if (needs_cores && idle == 0) {
        bool is_crowded = (double)cores - draft->analysis->gains.cores_used >= 0.5;
        draft->remedy =
            is_crowded
                ? bb_say("Other programs take the spare cores. Stop them and add workers, or "
                         "make that cheaper")
                : bb_say("No core is idle, so make that cheaper, or do it ahead of time");
        return;
    }
    int64_t wall = draft->analysis->verdict.ns, rest = BB_MAX(wall - draft->saved_ns, 1);
    double loading =
        workers ? (double)wall * workers : (double)bb_draft_time_of(draft, BB_CAUSE_DATA);
    const long most_suggested = 16;
    long most = cores && needs_cores ? workers + idle : BB_MAX(most_suggested, 2L * workers);
    long wanted = lround(fmin(ceil(loading / (double)rest), (double)most));
    /* One alone would barely keep up. */
    wanted = BB_MAX(wanted, workers == 0 && most > 1 ? 2 : workers + 1);
    draft->saved_ns = BB_MIN(draft->saved_ns, wall - (int64_t)(loading / (double)wanted));
    struct bb_phrase reason =
        !needs_cores ? bb_say("That is a wait, which workers overlap. ")
        : cores      ? bb_say("%ld %s idle. ", idle, idle == 1 ? "core is" : "cores are")
                     : (struct bb_phrase){ "" };
    draft->remedy = bb_say("%sTry num_workers=%ld", reason.text, wanted);
}

/* The longest that any of the devices did. */
static int64_t idle_for_data(const struct bb_draft *draft)
{
    int64_t ns = 0;
    for (size_t id = 1; id < draft->profile->devices.count; id++)
        ns = BB_MAX(ns, draft->analysis->gpu.devices[id].idle_causes.ns[BB_CAUSE_DATA]);
    return BB_MIN(ns, bb_draft_time_of(draft, BB_CAUSE_DATA));
}

static bool gpu_idles(const struct bb_draft *draft)
{
    return idle_for_data(draft) > bb_draft_time_of(draft, BB_CAUSE_DATA) / 2;
}

static struct bb_phrase say_starving(const struct bb_draft *draft)
{
    return bb_say("%s", gpu_idles(draft) ? "the GPU idles" : "the program waits");
}

/* A loader in the training process is `data` whether it runs or waits, so only its core shows
 * which. */
static bool loads_by_running(const struct bb_draft *draft)
{
    int64_t blocked_ns = 0;
    bb_each(row, &draft->profile->wait_time)
        if (row->cause == BB_CAUSE_DATA && row->other_thread == row->thread)
            blocked_ns += row->ns;
    return blocked_ns < bb_draft_time_of(draft, BB_CAUSE_DATA) / 2;
}

static bool starved_by_data(struct bb_draft *draft)
{
    if (!bb_draft_begin_at_hotspot(draft, "data", BB_CAUSE_DATA))
        return false;
    struct bb_other_side side = bb_other_side_find(draft->analysis, BB_CAUSE_DATA, 0);
    int workers = bb_loader_workers(draft->profile);
    int64_t ns = bb_draft_time_of(draft, BB_CAUSE_DATA);
    struct bb_phrase share = bb_draft_share(draft, gpu_idles(draft) ? idle_for_data(draft) : ns);
    struct bb_phrase starving =
        bb_say("%s for %s of the time", say_starving(draft).text, share.text);
    if (bb_pipeline_explain(draft, starving.text, idle_cores(draft)))
        return true;
    if (workers == 0 &&
        !bb_profile_has_function(draft->profile, "_MultiProcessingDataLoaderIter")) {
        draft->evidence =
            bb_say("The loader has no workers, so %s for %s of the time, mostly for %s.",
                   say_starving(draft).text, share.text, bb_draft_place(draft).text);
        advise_workers(draft, 0, loads_by_running(draft));
        return true;
    }
    draft->evidence = bb_say("In %s %s for the loader for %s of the time.",
                             bb_draft_place(draft).text, say_starving(draft).text, share.text);
    if (workers == 0) {
        draft->remedy =
            bb_say("Its workers were not recorded; give it more, or make each item cheaper");
    } else if (side.processes == 0 || side.ns < ns / 2) {
        draft->remedy =
            bb_say("The workers keep up; fewer and smaller tensors would arrive faster");
    } else if (side.startup_ns > side.ns / 2) {
        draft->saved_ns = BB_MIN(draft->saved_ns, side.startup_ns);
        draft->remedy = bb_say("Its workers spend that starting up. Set persistent_workers=True");
    } else {
        draft->frame = side.frame;
        struct bb_phrase subject =
            workers == 1 ? bb_say("one worker spends") : bb_say("%d workers spend", workers);
        draft->evidence =
            bb_say("While %s, the loader's %s %s of the time in %s.", say_starving(draft).text,
                   subject.text, bb_say_percent(side.share).text, bb_draft_place(draft).text);
        advise_workers(draft, workers, bb_cause_is_work(side.cause));
    }
    return true;
}

bb_rule *const bb_loader_rules[] = { starved_by_data, NULL };
