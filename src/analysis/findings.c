#include "analysis/findings.h"

#include "analysis/other_side.h"
#include "analysis/wording.h"
#include "base/path.h"
#include "base/text.h"

#include <math.h>

/* Of the part of the run that is judged. */
#define SMALLEST_SHARE 0.05

/* A smaller gain is not worth naming, and a larger bound is not worth believing. */
#define SMALLEST_SPEEDUP 1.05
#define LARGEST_SPEEDUP 20

struct draft {
    const struct bb_analysis *analysis;
    const struct bb_profile *profile;
    enum bb_cause cause;
    bb_id frame;
    int64_t ns; /* What a fix could remove from the critical path. */
    struct bb_phrase fact, advice;
};

static struct bb_phrase share_of_run(const struct draft *draft, int64_t ns)
{
    return bb_say_percent(bb_share(ns, draft->analysis->verdict.ns));
}

static struct bb_phrase place(const struct draft *draft)
{
    return bb_say_frame(draft->profile, draft->frame);
}

static bool is_at_hotspot(const struct draft *draft, const struct bb_time_row *row)
{
    const struct bb_analysis *analysis = draft->analysis;
    return row->cause == draft->cause &&
           analysis->sites[bb_blamed_stack(row)].frame == draft->frame &&
           bb_verdict_covers(&analysis->verdict, analysis->sites, row);
}

/* ", mostly in" the kernel, else the function, else the file that has most of the hotspot. */
static struct bb_phrase mostly_in(const struct draft *draft)
{
    const struct bb_profile *profile = draft->profile;
    struct bb_tally operations = { 0 }, functions = { 0 }, files = { 0 };
    bb_each(row, &profile->path_time) {
        if (!is_at_hotspot(draft, row))
            continue;
        const struct bb_frame_row *frame = bb_innermost_frame(profile, row->stack);
        const char *name = profile->functions.items[frame->function].name;
        bool is_named = name[0] != '[' && !strstr(name, "+0x");
        /* That a wait ends in a system call goes without saying. */
        bool is_telling = frame->line || bb_cause_is_work(row->cause);
        bb_tally_add(&operations, row->operation, row->ns);
        bb_tally_add(&functions, is_telling && is_named ? frame->function : 0, row->ns);
        bb_tally_add(&files, is_telling ? frame->file : 0, row->ns);
    }
    struct bb_leader operation = bb_tally_finish(&operations);
    struct bb_leader function = bb_tally_finish(&functions), file = bb_tally_finish(&files);
    const struct bb_frame_row *own = &profile->frames.items[draft->frame];
    if (operation.id)
        return bb_say(operation.share >= 0.5 ? ", mostly in %s" : ", the largest part in %s",
                      bb_say_short_name(profile->operations.items[operation.id].name).text);
    if (function.share >= 0.5 && function.id != own->function)
        return bb_say(", mostly in %s", bb_say_function(profile, function.id).text);
    const char *path = profile->files.items[file.id].path;
    if (file.share >= 0.5 && file.id != own->file && path[0] != '[')
        return bb_say(", mostly in %s", bb_path_name(path));
    return (struct bb_phrase){ "" };
}

/* ", called from" the line that most of the hotspot comes through, if it is in a shared helper. */
static struct bb_phrase called_from(const struct draft *draft)
{
    struct bb_tally origins = { 0 };
    bb_each(row, &draft->profile->path_time)
        if (is_at_hotspot(draft, row))
            bb_tally_add(&origins, draft->analysis->sites[bb_blamed_stack(row)].origin, row->ns);
    struct bb_leader origin = bb_tally_finish(&origins);
    if (origin.id == draft->frame || origin.share < 0.5)
        return (struct bb_phrase){ "" };
    return bb_say(", %scalled from %s,", origin.share < 0.95 ? "mostly " : "",
                  bb_say_frame(draft->profile, origin.id).text);
}

/* The cores that the program left unused, on average. */
static int idle_cores(const struct draft *draft)
{
    const struct bb_analysis *analysis = draft->analysis;
    int64_t running_ns = 0;
    bb_each(row, &draft->profile->thread_time)
        if (!analysis->sites[row->stack].is_startup && row->cause <= BB_CAUSE_TRANSFER)
            running_ns += row->ns;
    double idle =
        (double)bb_analysis_run(analysis)->cores - bb_share(running_ns, analysis->verdict.ns);
    return (int)lround(BB_CLAMP(idle, 0, 1e6));
}

static void take_whole_cause(struct draft *draft)
{
    draft->ns = draft->analysis->verdict.causes.ns[draft->cause];
}

static void on_native(struct draft *draft)
{
    if (!draft->profile->processes.items[1].python && draft->profile->processes.count == 2)
        draft->advice = bb_say("Give it less to do, or a better algorithm");
}

static void on_transfer(struct draft *draft)
{
    bb_each(row, &draft->profile->path_time)
        if (is_at_hotspot(draft, row) &&
            strstr(draft->profile->operations.items[row->operation].name, "pageable"))
            draft->advice = bb_say("Copy less, or pin the host's memory and overlap the copies");
}

static void on_whole_cause(struct draft *draft)
{
    take_whole_cause(draft);
    draft->fact = bb_say("The program spends %s of the time %s, most of all in %s.",
                         share_of_run(draft, draft->ns).text,
                         draft->cause == BB_CAUSE_GC ? "collecting garbage" : "waiting for a core",
                         place(draft).text);
}

static void advise_more_workers(struct draft *draft, int workers)
{
    int idle = idle_cores(draft);
    if (idle == 0) {
        draft->advice = bb_say("No core is idle, so make that cheaper, or do it ahead of time");
        return;
    }
    /* Each worker takes an equal part of the loading, and all of it hides once they keep up. */
    int64_t rest = draft->analysis->verdict.ns - draft->ns;
    double needed =
        ceil(BB_MAX(workers, 1) * bb_share(workers ? draft->ns + rest : draft->ns, rest));
    int wanted =
        rest > 0 && needed < workers + idle ? BB_MAX((int)needed, workers + 1) : workers + idle;
    int64_t loading = workers ? (draft->ns + rest) / wanted * workers : draft->ns / wanted;
    draft->ns = BB_MIN(draft->ns, draft->ns + rest - loading);
    draft->advice =
        bb_say("%d %s idle. Try num_workers=%d", idle, idle == 1 ? "core is" : "cores are", wanted);
}

static bool has_loader_workers(const struct bb_profile *profile)
{
    bb_each(function, &profile->functions)
        if (strcmp(function->name, "_worker_loop") == 0)
            return true;
    return false;
}

static void on_data(struct draft *draft)
{
    struct bb_other_side side = bb_other_side_find(draft->analysis, BB_CAUSE_DATA);
    take_whole_cause(draft);
    if (side.processes == 0 && !has_loader_workers(draft->profile)) {
        draft->fact = bb_say("The loader has no workers. %s", draft->fact.text);
        advise_more_workers(draft, 0);
        return;
    }
    if (side.processes == 0 || side.ns < draft->ns / 2) {
        draft->advice =
            bb_say("The workers keep up; fewer and smaller tensors would arrive faster");
        return;
    }
    draft->frame = side.frame;
    struct bb_phrase workers = side.processes == 1 ? bb_say("one worker spends")
                                                   : bb_say("%d workers spend", side.processes);
    draft->fact = bb_say("While the program waits, the loader's %s %s of the time in %s.",
                         workers.text, bb_say_percent(side.share).text, place(draft).text);
    if (bb_cause_is_work(side.cause))
        advise_more_workers(draft, side.processes);
    else
        draft->advice = bb_say("That is a wait (%s), which more workers would overlap",
                               bb_cause_texts[side.cause].name);
}

static void on_gil(struct draft *draft)
{
    struct bb_other_side side = bb_other_side_find(draft->analysis, BB_CAUSE_GIL);
    take_whole_cause(draft);
    if (side.ns == 0)
        return;
    draft->frame = side.frame;
    draft->fact =
        bb_say("%s holds the GIL while %s waits %s for it.", place(draft).text,
               bb_say_frame(draft->profile, side.waiting_frame).text, bb_say_time(side.ns).text);
}

static const struct {
    const char *activity; /* Completes "train.py:7 spends 9% of the time ...". */
    const char *advice;
    void (*refine)(struct draft *draft);
} rules[BB_CAUSE_COUNT] = {
    [BB_CAUSE_PYTHON] = { "running Python", "Do less there, vectorise it or compile it", NULL },
    [BB_CAUSE_NATIVE] = { "in native code",
                          "Faster Python will not help; less work or a better algorithm would",
                          on_native },
    [BB_CAUSE_GC] = { "collecting garbage",
                      "Keep fewer objects alive, or try gc.freeze() or gc.set_threshold()",
                      on_whole_cause },
    [BB_CAUSE_GPU] = { "on the GPU",
                       "Faster host code will not help; less work or a lower precision would",
                       NULL },
    [BB_CAUSE_TRANSFER] = { "copying", "Copy less, or overlap the copies with kernels",
                            on_transfer },
    [BB_CAUSE_COMM] = { "communicating", "Look for a late rank, send less, or overlap it", NULL },
    [BB_CAUSE_DATA] = { "loading data", "Make that cheaper, or do it ahead of time", on_data },
    [BB_CAUSE_GIL] = { "waiting for the GIL",
                       "Move that work to a process, or to code that releases the GIL", on_gil },
    [BB_CAUSE_LOCK] = { "waiting while no other thread works",
                        "Look for a timeout or a timer that it waits out", NULL },
    [BB_CAUSE_IO] = { "waiting for input or output", "Batch, cache or overlap it", NULL },
    [BB_CAUSE_CHILD] = { "waiting for child processes", "Start fewer, or run them side by side",
                         NULL },
    [BB_CAUSE_SLEEP] = { "sleeping", "Sleep less, or wait for the event itself", NULL },
    [BB_CAUSE_CPU_QUEUE] = { "waiting for a core",
                             "Run fewer threads and processes, or give it more cores",
                             on_whole_cause },
};

static struct bb_phrase say_gain(double speedup)
{
    if (isnan(speedup) || speedup >= LARGEST_SPEEDUP)
        return bb_say(": it is nearly all of the run");
    return speedup < SMALLEST_SPEEDUP ? (struct bb_phrase){ "" }
                                      : bb_say(": up to %.1fx as fast", speedup);
}

static void add_finding(struct bb_analysis *analysis, enum bb_cause cause)
{
    const struct bb_hotspot *hotspot = bb_verdict_hotspot(&analysis->verdict, cause);
    struct draft draft = { .analysis = analysis,
                           .profile = &analysis->profile,
                           .cause = cause,
                           .frame = hotspot ? hotspot->frame : 0,
                           .ns = hotspot ? hotspot->ns : 0,
                           .advice = bb_say("%s", rules[cause].advice) };
    draft.fact =
        bb_say("%s%s spends %s of the time %s%s.", place(&draft).text, called_from(&draft).text,
               share_of_run(&draft, draft.ns).text, rules[cause].activity, mostly_in(&draft).text);
    if (rules[cause].refine)
        rules[cause].refine(&draft);
    double speedup = bb_speedup_of_part(&analysis->verdict, cause, draft.ns);
    char *text = bb_format("%s %s%s.", draft.fact.text, draft.advice.text, say_gain(speedup).text);
    bb_vec_push(&analysis->findings, (struct bb_finding){ cause, text, draft.frame, speedup });
}

static struct bb_phrase say_other(const struct bb_profile *profile,
                                  const struct bb_other_side *side)
{
    const struct bb_thread_row *thread = &profile->threads.items[side->thread];
    if (side->processes == 0)
        return bb_say("another thread");
    return side->processes == 1 ? bb_say("the process %s", thread->name)
                                : bb_say("%d processes", side->processes);
}

/* The critical path crosses these waits, so their time already stands under the other's causes. */
static void add_crossed_wait(struct bb_analysis *analysis, enum bb_cause cause,
                             const struct bb_other_side *side)
{
    const struct bb_profile *profile = &analysis->profile;
    char *text =
        bb_format("%s waits %s for %s, where %s of that goes to %s, as %s.",
                  bb_say_frame(profile, side->waiting_frame).text, bb_say_time(side->ns).text,
                  say_other(profile, side).text, bb_say_percent(side->share).text,
                  bb_say_frame(profile, side->frame).text, bb_cause_texts[side->cause].name);
    double speedup = bb_speedup_of_part(&analysis->verdict, side->cause, side->ns);
    bb_vec_push(&analysis->findings, (struct bb_finding){ cause, text, side->frame, speedup });
}

static bool matters(const struct bb_verdict *verdict, int64_t ns)
{
    return bb_share(ns, verdict->ns) >= SMALLEST_SHARE;
}

void bb_findings_add(struct bb_analysis *analysis)
{
    const struct bb_verdict *verdict = &analysis->verdict;
    enum bb_cause order[BB_CAUSE_COUNT];
    bb_causes_rank(&verdict->causes, order);
    for (int at = 0; at < BB_CAUSE_COUNT && matters(verdict, verdict->causes.ns[order[at]]); at++)
        add_finding(analysis, order[at]);

    static const enum bb_cause crossed[] = { BB_CAUSE_LOCK, BB_CAUSE_CHILD };
    for (size_t i = 0; i < BB_COUNT(crossed); i++) {
        struct bb_other_side side = bb_other_side_find(analysis, crossed[i]);
        if (matters(verdict, side.ns))
            add_crossed_wait(analysis, crossed[i], &side);
    }
    /* Off the critical path too, a starved thread can mean late replies or missed deadlines. */
    if (!matters(verdict, verdict->causes.ns[BB_CAUSE_GIL]) &&
        matters(verdict, bb_other_side_find(analysis, BB_CAUSE_GIL).ns))
        add_finding(analysis, BB_CAUSE_GIL);
}
