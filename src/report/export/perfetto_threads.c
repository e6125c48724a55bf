/* Each thread's stacks as nested slices, and its causes below them. */

#include "report/export/perfetto.h"

typedef BB_VEC(bb_id) stack_list;

/* What is open on one thread. */
struct open_slices {
    stack_list calls; /* From the outside in. */
    bb_track_uuid cause_track;
    bool has_cause;
    int64_t cause;
    bb_id site;
    int64_t end_ns;
};

struct writer {
    struct bb_perfetto *perfetto;
    struct open_slices *threads;
    stack_list chain; /* Of the event at hand, from the inside out. */
};

/* A slice lasts while its function moves from line to line, but not once its caller does. */
static bool is_same_call(const struct bb_profile *profile, bb_id a, bb_id b)
{
    return profile->stacks.items[a].parent == profile->stacks.items[b].parent &&
           bb_innermost_frame(profile, a)->function == bb_innermost_frame(profile, b)->function;
}

static void end_calls(struct writer *writer, bb_id thread, size_t kept)
{
    struct open_slices *open = &writer->threads[thread];
    for (; open->calls.count > kept; open->calls.count--)
        bb_track_end_slice(&writer->perfetto->tracks, writer->perfetto->threads[thread],
                           open->end_ns);
}

static void end_cause(struct writer *writer, struct open_slices *open)
{
    if (open->has_cause)
        bb_track_end_slice(&writer->perfetto->tracks, open->cause_track, open->end_ns);
    open->has_cause = false;
}

static void put_calls(struct writer *writer, const struct bb_event_row *event, int64_t start_ns)
{
    const struct bb_profile *profile = writer->perfetto->profile;
    struct bb_tracks *tracks = &writer->perfetto->tracks;
    stack_list *chain = &writer->chain, *calls = &writer->threads[event->thread].calls;
    chain->count = 0;
    for (bb_id stack = event->stack; stack; stack = profile->stacks.items[stack].parent)
        bb_vec_push(chain, stack);
    size_t kept = 0;
    for (; kept < calls->count && chain->count > 0; kept++, chain->count--)
        if (!is_same_call(profile, calls->items[kept], chain->items[chain->count - 1]))
            break;
    end_calls(writer, event->thread, kept);
    while (chain->count > 0 && calls->count < BB_TRACK_DEEPEST) {
        bb_id stack = chain->items[--chain->count];
        bb_id id = bb_innermost_frame(profile, stack)->function;
        const struct bb_function_row *function = &profile->functions.items[id];
        bb_event_slice(tracks, writer->perfetto->threads[event->thread], start_ns);
        bb_event_name(tracks, bb_function_kind_names[function->kind], function->name);
        bb_event_place(tracks, id, function->file, function->line);
        bb_event_finish(tracks);
        bb_vec_push(calls, stack);
    }
}

static void put_cause(struct writer *writer, const struct bb_event_row *event, int64_t start_ns)
{
    struct bb_perfetto *perfetto = writer->perfetto;
    struct open_slices *open = &writer->threads[event->thread];
    const struct bb_site_facts *facts = &perfetto->analysis->sites[event->stack];
    bb_id site = facts->line ? facts->frame : 0;
    if (open->has_cause && open->cause == event->cause && open->site == site)
        return;
    end_cause(writer, open);
    if (!open->cause_track)
        open->cause_track = bb_perfetto_side_track(perfetto, event->thread, "Cause");
    open->has_cause = true;
    open->cause = event->cause;
    open->site = site;
    bb_event_slice(&perfetto->tracks, open->cause_track, start_ns);
    bb_event_name(&perfetto->tracks, "cause", bb_cause_texts[event->cause].name);
    if (site)
        bb_perfetto_put_site(perfetto, event->stack);
    bb_event_finish(&perfetto->tracks);
}

static void put_event(void *context, const void *row)
{
    struct writer *writer = context;
    const struct bb_event_row *event = row;
    struct open_slices *open = &writer->threads[event->thread];
    bb_id run = bb_run_of_thread(writer->perfetto->profile, event->thread);
    int64_t start_ns = event->start_ns + bb_perfetto_shift(writer->perfetto, run);
    int64_t end_ns = start_ns + event->ns;
    start_ns = BB_MAX(start_ns, open->end_ns);
    if (!event->thread || end_ns <= start_ns)
        return;
    if (start_ns > open->end_ns) {
        end_calls(writer, event->thread, 0);
        end_cause(writer, open);
    }
    put_calls(writer, event, start_ns);
    if (!writer->perfetto->profile->runs.items[run].is_session)
        put_cause(writer, event, start_ns);
    open->end_ns = end_ns;
}

bool bb_perfetto_put_threads(struct bb_perfetto *perfetto, struct bb_error *err)
{
    const struct bb_profile *profile = perfetto->profile;
    BB_AUTO_FREE struct open_slices *threads = bb_alloc(profile->threads.count, sizeof *threads);
    struct writer writer = { .perfetto = perfetto, .threads = threads };
    bool is_read = bb_details_visit(profile, BB_DETAIL_THREAD_EVENTS, put_event, &writer, err);
    for (bb_id thread = 0; thread < (bb_id)profile->threads.count; thread++) {
        end_calls(&writer, thread, 0);
        end_cause(&writer, &threads[thread]);
        bb_vec_free(&threads[thread].calls);
    }
    bb_vec_free(&writer.chain);
    return is_read;
}
