/* Findings on asyncio: a task that keeps the others from the loop, and a loop with nothing to run.
 */
#include "analysis/findings/draft.h"

/* Of the part of the run that is judged. Long turns delay answers, so less of them matters. */
#define NOTABLE_BLOCKING 0.05
#define NOTABLE_LONG_TURNS 0.01

/* With fewer awaiting at once, they take turns. */
#define FEWEST_OVERLAPPING 1.5

struct culprit {
    const struct bb_task_group *group;
    const struct bb_task_line *line;
    double ns;
};

static struct culprit find_culprit(const struct bb_tasks *tasks,
                                   double (*measure)(const struct bb_task_line *line))
{
    struct culprit worst = { 0 };
    bb_each(group, &tasks->groups)
        bb_each(line, &group->lines)
            if (measure(line) > worst.ns)
                worst = (struct culprit){ group, line, measure(line) };
    return worst;
}

static double blocking_of(const struct bb_task_line *line)
{
    return (double)bb_task_blocking_ns(&line->times);
}

static enum bb_cause main_cause(const struct bb_task_line *line, bool must_block)
{
    enum bb_cause order[BB_CAUSE_COUNT];
    bb_causes_rank(&line->times.running, order);
    for (int i = 0; i < BB_CAUSE_COUNT; i++)
        if (order[i] != BB_CAUSE_CPU_QUEUE && (!must_block || bb_cause_blocks_loop(order[i])))
            return order[i];
    return order[0];
}

static double computing_in_long_turns(const struct bb_task_line *line)
{
    return bb_cause_blocks_loop(main_cause(line, false)) ? 0 : line->times.long_turns_ns;
}

static double awaiting_of(const struct bb_task_line *line)
{
    return line->awaits_tasks ? 0 : line->times.awaiting_ns;
}

static struct bb_phrase say_task(const struct bb_draft *draft, const struct culprit *culprit)
{
    return bb_say_function(draft->profile, culprit->group->function);
}

static struct bb_phrase say_turns(const struct bb_task_times *times)
{
    if (times->long_turns < 1)
        return (struct bb_phrase){ "" };
    return bb_say(", %s at a time",
                  bb_say_time(bb_task_ns(times->long_turns_ns / times->long_turns)).text);
}

static bool blocks_loop(struct bb_draft *draft)
{
    const struct bb_analysis *analysis = draft->analysis;
    struct culprit culprit = find_culprit(&analysis->tasks, blocking_of);
    int64_t ns = BB_MIN(bb_task_ns(culprit.ns), analysis->verdict.ns);
    if (!culprit.line || analysis->tasks.total.awaiting_ns < culprit.ns / 2)
        return false;
    const struct bb_task_times *times = &culprit.line->times;
    if (bb_share(ns, analysis->verdict.ns) <
        (times->long_turns ? NOTABLE_LONG_TURNS : NOTABLE_BLOCKING))
        return false;
    enum bb_cause cause = main_cause(culprit.line, true);
    bb_draft_begin(draft, "blocked_loop", cause, cause);
    draft->frame = culprit.line->frame;
    draft->saved_ns = BB_MIN(draft->saved_ns, ns);
    draft->stands_without_gain = draft->replaces_its_cause = true;
    draft->evidence =
        bb_say("The task %s blocks the event loop at %s for %s of the time%s.",
               say_task(draft, &culprit).text, bb_say_place(draft->profile, draft->frame).text,
               bb_draft_share(draft, ns).text,
               times->long_turns_ns > culprit.ns / 2 ? say_turns(times).text : "");
    draft->remedy = bb_say(cause == BB_CAUSE_SLEEP
                               ? "Await asyncio.sleep() instead, or the call in asyncio.to_thread()"
                               : "Use an asynchronous call there, or asyncio.to_thread()");
    return true;
}

static bool holds_loop(struct bb_draft *draft)
{
    const struct bb_analysis *analysis = draft->analysis;
    struct culprit culprit = find_culprit(&analysis->tasks, computing_in_long_turns);
    if (!culprit.line)
        return false;
    const struct bb_task_times *times = &culprit.group->times;
    int64_t ns = BB_MIN(bb_task_ns(times->long_turns_ns), analysis->verdict.ns);
    if (bb_share(ns, analysis->verdict.ns) < NOTABLE_LONG_TURNS)
        return false;
    enum bb_cause cause = main_cause(culprit.line, false);
    bb_draft_begin(draft, "held_loop", cause, cause);
    draft->frame = culprit.line->frame;
    draft->saved_ns = BB_MIN(draft->saved_ns, bb_task_ns(culprit.ns));
    draft->stands_without_gain = draft->replaces_its_cause = true;
    draft->evidence = bb_say(
        "The task %s keeps the others from the event loop for %s of the time%s, mostly in %s.",
        say_task(draft, &culprit).text, bb_draft_share(draft, ns).text, say_turns(times).text,
        bb_draft_place(draft).text);
    draft->remedy = bb_say("Await more often to let them in. Do less there, or move it to %s",
                           cause == BB_CAUSE_NATIVE ? "a thread or process" : "a process pool");
    return true;
}

/* It replaces the finding on input and output, whose line would only be the one that starts the
 * loop. */
static bool loop_idles(struct bb_draft *draft)
{
    const struct bb_tasks *tasks = &draft->analysis->tasks;
    struct culprit culprit = find_culprit(tasks, awaiting_of);
    int64_t io_ns = bb_draft_time_of(draft, BB_CAUSE_IO);
    int64_t ns = BB_MIN(tasks->idle_ns, io_ns);
    if (!culprit.line || ns <= io_ns / 2)
        return false;
    bb_draft_begin(draft, "idle_loop", BB_CAUSE_IO, BB_CAUSE_IO);
    draft->frame = culprit.line->frame;
    draft->saved_ns = BB_MIN(draft->saved_ns, ns);
    draft->replaces_its_cause = true;
    double at_once = culprit.ns / (double)draft->analysis->verdict.ns;
    bool overlaps = at_once >= FEWEST_OVERLAPPING;
    draft->evidence = bb_say(
        "The event loop idles for %s of the time. Tasks await most in %s%s.",
        bb_draft_share(draft, ns).text, bb_draft_place(draft).text,
        overlaps ? bb_say(", %s at once", bb_say_count(bb_task_ns(at_once + 0.5)).text).text : "");
    draft->remedy = bb_say(overlaps ? "Speed up what they await, or let more await at once"
                                    : "Overlap those waits with gather() or a TaskGroup");
    return true;
}

bb_rule *const bb_task_rules[] = { blocks_loop, holds_loop, loop_idles, NULL };
