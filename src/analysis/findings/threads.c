/* Findings on what keeps a thread from its work: the GIL, too few cores, the collector, and waits
 * for other threads and processes. */
#include "analysis/findings/draft.h"
#include "analysis/findings/landmarks.h"
#include "analysis/findings/other_side.h"

#include <inttypes.h>

/* Of a CPU quota's periods. */
#define NOTABLE_THROTTLING 0.2

/* Of the part of the run that is judged. */
#define NOTABLE_WAIT 0.05

static bool gil_contention(struct bb_draft *draft)
{
    struct bb_other_side side = bb_other_side_find(draft->analysis, BB_CAUSE_GIL, 0);
    if (!bb_draft_begin_at_hotspot(draft, "gil", BB_CAUSE_GIL) && side.ns == 0)
        return false;
    /* Off the critical path too, a starved thread can mean late replies or missed deadlines. */
    draft->stands_without_gain =
        bb_share(side.ns, draft->analysis->verdict.threads_ns) >= NOTABLE_WAIT;
    draft->remedy = bb_say("Move that work to a process, or to code that releases the GIL");
    if (side.ns == 0) {
        draft->evidence =
            bb_say("%s spends %s of the time waiting for the GIL.", bb_draft_place(draft).text,
                   bb_draft_share(draft, bb_draft_time_of(draft, BB_CAUSE_GIL)).text);
        return true;
    }
    draft->frame = side.frame;
    struct bb_phrase waiting = bb_say_frame(draft->profile, side.waiting_frame);
    draft->evidence =
        side.waiters > 1
            ? bb_say("%s holds the GIL while %d threads wait %s in all, mostly in %s.",
                     bb_draft_place(draft).text, side.waiters, bb_say_time(side.ns).text,
                     waiting.text)
            : bb_say("%s holds the GIL while %s waits %s for it.", bb_draft_place(draft).text,
                     waiting.text, bb_say_time(side.ns).text);
    return true;
}

/* The program may spend its quota at once on many cores, and then waits out the period. */
static bool spent_quota(struct bb_draft *draft)
{
    const struct bb_uses *whole = &draft->analysis->resources.whole;
    double share = bb_throttled_share(whole);
    if (!(share >= NOTABLE_THROTTLING) ||
        !bb_draft_begin_at_hotspot(draft, "cpu_queue", BB_CAUSE_CPU_QUEUE))
        return false;
    draft->evidence =
        bb_say("The container spent its CPU quota of %.3g cores in %s of its periods, and the "
               "program queues for %s of the time.",
               whole->of[BB_RESOURCE_CONTAINER_CPU_LIMIT].peak, bb_say_percent(share).text,
               bb_draft_share(draft, bb_draft_time_of(draft, BB_CAUSE_CPU_QUEUE)).text);
    draft->remedy = bb_say("Raise the CPU quota, or use no more threads than it has cores");
    return true;
}

static bool too_few_cores(struct bb_draft *draft)
{
    if (spent_quota(draft))
        return true;
    int64_t cores = bb_analysis_run(draft->analysis)->cores;
    double wanted = draft->analysis->gains.cores_wanted;
    bool is_own_doing = wanted > 1.2 * (double)cores;
    if (!bb_draft_begin_at_hotspot(draft, is_own_doing ? "oversubscribed" : "cpu_queue",
                                   BB_CAUSE_CPU_QUEUE))
        return false;
    struct bb_phrase share = bb_draft_share(draft, bb_draft_time_of(draft, BB_CAUSE_CPU_QUEUE));
    draft->evidence =
        is_own_doing
            ? bb_say("On average %.1f threads want %" PRId64 " core%s, so the program "
                     "queues for %s of the time, most of all in %s.",
                     wanted, cores, cores == 1 ? "" : "s", share.text, bb_draft_place(draft).text)
            : bb_say("The program queues for a core for %s of the time, though its own "
                     "threads would fit.",
                     share.text);
    draft->remedy =
        bb_say("%s", is_own_doing ? "Lower OMP_NUM_THREADS or the workers, or give each a core"
                                  : "Stop other load on the machine, or raise the CPU quota");
    return true;
}

static bool garbage_collection(struct bb_draft *draft)
{
    if (!bb_draft_begin_at_hotspot(draft, "gc", BB_CAUSE_GC))
        return false;
    draft->evidence = bb_say("Collecting garbage takes %s of the time, most of all in %s.",
                             bb_draft_share(draft, bb_draft_time_of(draft, BB_CAUSE_GC)).text,
                             bb_draft_place(draft).text);
    draft->remedy = bb_say("Call gc.freeze() after loading, or raise gc.set_threshold()");
    return true;
}

/* The critical path crosses these waits, so their time already stands under the other's causes. */
static bool crossed_wait(struct bb_draft *draft, enum bb_cause cause)
{
    const struct bb_analysis *analysis = draft->analysis;
    bb_id waiting_frame = bb_other_side_find(analysis, cause, 0).waiting_frame;
    struct bb_other_side side = bb_other_side_find(analysis, cause, waiting_frame);
    /* A library's pool is how the waiting line does its work, and that line has its own finding. */
    const struct bb_frame_row *other = &draft->profile->frames.items[side.frame];
    bool is_pool = side.processes == 0 && !other->line &&
                   (!other->file || draft->profile->files.items[other->file].is_library);
    /* So have workers that import. */
    bool is_importing = bb_phase_begun_by(draft->profile, other->function) == BB_PHASE_IMPORT;
    if (is_pool || is_importing || bb_share(side.ns, analysis->verdict.ns) < NOTABLE_WAIT)
        return false;
    bb_draft_begin(draft, bb_cause_texts[cause].name, cause, side.cause);
    draft->frame = side.frame;
    /* Just under the finding on the place itself, which has the remedy. */
    struct bb_choice own = { .causes = BB_ONLY(side.cause), .phases = BB_OWN_WORK };
    int64_t ns =
        BB_MIN((int64_t)(side.share * (double)side.ns), bb_portion_find(analysis, &own).frame.ns);
    draft->saved_ns = BB_MAX(BB_MIN(draft->saved_ns, ns) - 1, 0);
    draft->stands_without_gain = true;
    draft->evidence =
        bb_say("%s waits %s for %s, where %s of that goes to %s.",
               bb_say_frame(draft->profile, waiting_frame).text, bb_say_time(side.ns).text,
               bb_say_other_side(draft->profile, &side).text, bb_say_percent(side.share).text,
               bb_draft_place(draft).text);
    BB_AUTO_FREE bool *is_in_loop = bb_stacks_in_parallel_loops(draft->profile);
    draft->remedy = bb_say("%s", is_in_loop[side.waiting_stack]
                                     ? "Share the parallel loop's work out more evenly"
                                     : "Speed that up, or do other work meanwhile");
    return true;
}

static bool waits_for_thread(struct bb_draft *draft)
{
    /* A chain of waits through a child and then its thread ends at one place, and is told once. */
    struct bb_draft of_child = *draft;
    return crossed_wait(draft, BB_CAUSE_LOCK) &&
           !(crossed_wait(&of_child, BB_CAUSE_CHILD) && of_child.frame == draft->frame);
}

static bool waits_for_child(struct bb_draft *draft)
{
    return crossed_wait(draft, BB_CAUSE_CHILD);
}

bb_rule *const bb_thread_rules[] = {
    gil_contention, too_few_cores, garbage_collection, waits_for_thread, waits_for_child, NULL,
};
