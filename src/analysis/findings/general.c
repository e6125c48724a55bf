/* The finding that any cause can have: its largest place, and what is inside and above that. */
#include "analysis/findings/draft.h"
#include "analysis/findings/other_side.h"
#include "base/clock.h"
#include "base/path.h"
#include "base/text.h"

#include <string.h>

#define SLOW_FIRST_CALL (100 * BB_MS)

/* Of the part of the run that is judged. */
#define STANDSTILL 0.9

static const struct {
    const char *activity; /* Completes "train.py:7 spends 9% of the time ...". */
    const char *remedy;
} texts[BB_CAUSE_COUNT] = {
    [BB_CAUSE_PYTHON] = { "running Python", "Do less there, vectorise it or compile it" },
    [BB_CAUSE_NATIVE] = { "in native code", "Give it less to do, or a better algorithm" },
    [BB_CAUSE_GPU] = { "on the GPU", "Give that kernel less to do, or a lower precision" },
    [BB_CAUSE_TRANSFER] = { "copying", "Copy less, or overlap the copies with kernels" },
    [BB_CAUSE_COMM] = { "communicating", "Look for a late rank, send less, or overlap it" },
    [BB_CAUSE_LOCK] = { "waiting while no other thread works",
                        "Look for a timeout or a timer that it waits out" },
    [BB_CAUSE_IO] = { "waiting for input or output", "Batch, cache or overlap it" },
    [BB_CAUSE_CHILD] = { "waiting for child processes", "Start fewer, or run them side by side" },
    [BB_CAUSE_SLEEP] = { "sleeping", "Sleep less, or wait for the event itself" },
};

struct contents {
    struct bb_leader operation, function, file, origin;
    struct bb_leader entry; /* The file by which the place enters a library. */
};

/* Of the device work that was launched at the hotspot. That has `ns` of the path, which includes
 * the idle time before it. */
static struct bb_leader busiest_operation(const struct bb_draft *draft, int64_t ns)
{
    struct bb_tally operations = { 0 };
    bb_each(row, &draft->profile->gpu_time) {
        int64_t kind = draft->profile->operations.items[row->operation].kind;
        if (ns && bb_operation_cause(kind) == draft->cause &&
            draft->analysis->sites[row->stack].frame == draft->frame)
            bb_tally_add(&operations, row->operation, row->ns);
    }
    int64_t whole_ns = BB_MAX(ns, operations.total_ns);
    struct bb_leader leader = bb_tally_finish(&operations);
    leader.share = bb_share(leader.ns, whole_ns);
    leader.ns = (int64_t)(leader.share * (double)ns);
    return leader;
}

/* The file of the frame that the stack's place calls, if that is in a package. */
static bb_id entry_of(const struct bb_draft *draft, bb_id stack)
{
    const struct bb_profile *profile = draft->profile;
    bb_id file = 0;
    for (; stack && profile->stacks.items[stack].frame != draft->frame;
         stack = profile->stacks.items[stack].parent)
        file = bb_innermost_frame(profile, stack)->file;
    return *bb_say_package(profile->files.items[file].path).text ? file : 0;
}

static struct contents look_inside(const struct bb_draft *draft, const struct bb_choice *choice)
{
    const struct bb_analysis *analysis = draft->analysis;
    const struct bb_profile *profile = draft->profile;
    struct bb_tally functions = { 0 }, files = { 0 }, origins = { 0 }, entries = { 0 };
    int64_t device_ns = 0;
    bb_each(row, &profile->path_time) {
        if (!bb_choice_takes(analysis, choice, row))
            continue;
        const struct bb_site_facts *site = &analysis->sites[bb_blamed_stack(row)];
        const struct bb_frame_row *frame = bb_innermost_frame(profile, row->stack);
        const char *name = profile->functions.items[frame->function].name;
        bool is_named = name[0] != '[' && !strstr(name, "+0x");
        /* That a wait ends in a system call goes without saying. */
        bool is_telling = frame->line || bb_cause_is_work(row->cause);
        device_ns += row->operation ? row->ns : 0;
        bb_tally_add(&functions, is_telling && is_named ? frame->function : 0, row->ns);
        bb_tally_add(&files, is_telling ? frame->file : 0, row->ns);
        bb_tally_add(&origins, site->origin, row->ns);
        bb_tally_add(&entries, site->is_users ? entry_of(draft, bb_blamed_stack(row)) : 0, row->ns);
    }
    return (struct contents){ busiest_operation(draft, device_ns), bb_tally_finish(&functions),
                              bb_tally_finish(&files), bb_tally_finish(&origins),
                              bb_tally_finish(&entries) };
}

static struct bb_phrase say_within(const struct bb_draft *draft, const struct contents *inside)
{
    const struct bb_profile *profile = draft->profile;
    const struct bb_frame_row *own = &profile->frames.items[draft->frame];
    const char *path = profile->files.items[inside->file.id].path;
    if (inside->operation.id)
        return bb_say(", %s of that in %s",
                      inside->operation.share > 0.99 ? "all"
                                                     : bb_say_percent(inside->operation.share).text,
                      bb_say_short_name(profile->operations.items[inside->operation.id].name).text);
    if (inside->file.id == own->file && own->line)
        return (struct bb_phrase){ "" };
    struct bb_phrase package = bb_say_package(path);
    if (inside->function.share >= 0.5 && inside->function.id != own->function)
        return bb_say(", mostly in %s", bb_say_function(profile, inside->function.id).text);
    if (inside->file.share >= 0.5 && inside->file.id != own->file && path[0] != '[')
        return bb_say(", mostly in %s", *package.text ? package.text : bb_path_name(path));
    /* Native code may well be another package's, as TensorFlow's is under Keras. */
    if (inside->entry.share >= 0.5 && draft->cause != BB_CAUSE_NATIVE)
        return bb_say(", mostly in %s",
                      bb_say_package(profile->files.items[inside->entry.id].path).text);
    return (struct bb_phrase){ "" };
}

/* A shared helper says little without the line that most of its time comes through. */
static struct bb_phrase say_origin(const struct bb_draft *draft, const struct bb_leader *origin)
{
    if (origin->id == draft->frame || origin->share < 0.5)
        return (struct bb_phrase){ "" };
    return bb_say(", %scalled from %s,", origin->share < 0.95 ? "mostly " : "",
                  bb_say_frame(draft->profile, origin->id).text);
}

/* The kernel does not say who is at the far end of a pipe, or what a polling loop waits for. */
static void mention_busy_neighbour(struct bb_draft *draft, int64_t ns)
{
    struct bb_other_side side = bb_other_side_find(draft->analysis, draft->cause, draft->frame);
    if (side.share * (double)side.ns < 0.4 * (double)ns || !bb_cause_is_work(side.cause))
        return;
    draft->remedy =
        bb_say("Meanwhile %s is busy in %s; if that is what it waits for, speed that up",
               bb_say_other_side(draft->profile, &side).text,
               bb_say_frame(draft->profile, side.frame).text);
}

/* Without debug information, all of a compiled function's time stands on its `def`. */
static void mention_numbas_lines(struct bb_draft *draft)
{
    const struct bb_frame_row *frame = &draft->profile->frames.items[draft->frame];
    if (!bb_starts_with(bb_frame_text(frame), "def "))
        return;
    bb_each(file, &draft->profile->files)
        if (strstr(file->path, "/numba/core/dispatcher.py"))
            draft->remedy =
                bb_say("%s (NUMBA_DEBUGINFO=1 shows its lines)", texts[draft->cause].remedy);
}

/* CUDA and its libraries start, load modules and compile inside whichever call comes first. */
static void mention_first_call(struct bb_draft *draft, int64_t ns)
{
    bb_each(row, &draft->profile->api_time)
        if (draft->analysis->sites[row->stack].frame == draft->frame && row->waited_ns == 0 &&
            row->max_ns > ns / 2 && row->max_ns > SLOW_FIRST_CALL)
            draft->remedy = bb_say("One call of %s took %s, as when CUDA starts up. Warm up "
                                   "before measuring, and keep the process alive between jobs",
                                   draft->profile->operations.items[row->operation].name,
                                   bb_say_time(row->max_ns).text);
}

bool bb_draft_general(struct bb_draft *draft)
{
    enum bb_cause cause = draft->cause;
    if (!texts[cause].activity)
        return false;
    struct bb_choice choice = { .causes = BB_ONLY(cause), .phases = BB_OWN_WORK };
    struct bb_portion portion = bb_portion_find(draft->analysis, &choice);
    const struct bb_leader *hotspot = &portion.frame;
    /* Without a place there is nothing to act on. */
    if (!hotspot->id || hotspot->ns < portion.unplaced_ns / 2)
        return false;
    bb_draft_begin(draft, bb_cause_texts[cause].name, cause, cause);
    draft->frame = choice.frame = hotspot->id;
    struct contents inside = look_inside(draft, &choice);
    /* No one change speeds up all the kernels of a line such as `loss.backward()`. */
    int64_t ns = inside.operation.id ? inside.operation.ns : hotspot->ns;
    draft->saved_ns = BB_MIN(draft->saved_ns, ns);
    draft->evidence =
        bb_say("%s%s spends %s of the time %s%s.", bb_draft_place(draft).text,
               say_origin(draft, &inside.origin).text, bb_draft_share(draft, hotspot->ns).text,
               texts[cause].activity, say_within(draft, &inside).text);
    draft->remedy = bb_say("%s", texts[cause].remedy);
    if (cause == BB_CAUSE_PYTHON && inside.entry.share >= 0.5)
        draft->remedy =
            bb_say("That is the library's own code, so call it less often or ask less of it");
    if (cause == BB_CAUSE_NATIVE) {
        mention_numbas_lines(draft);
        mention_first_call(draft, hotspot->ns);
    }
    if (cause == BB_CAUSE_LOCK && bb_share(hotspot->ns, draft->analysis->verdict.ns) >= STANDSTILL)
        draft->remedy = bb_say("Look for a timeout, or for a deadlock with `boundby dump`");
    if (cause == BB_CAUSE_IO || cause == BB_CAUSE_SLEEP)
        mention_busy_neighbour(draft, hotspot->ns);
    return true;
}
