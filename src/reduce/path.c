/* Two passes. The first goes forward over the host, crossing waits for threads and processes, and
 * yields one line of pieces. The second goes back over that line. At each wait for a device it
 * follows the device's work back to a launch, skipping the host's pieces that ran beside it. */
#include "reduce/path.h"

#include "reduce/crossing.h"

struct piece {
    struct bb_span span;
    uint32_t thread, process;
    uint32_t waiter_stack;
};

struct tracer {
    struct bb_totals *totals;
    const struct bb_catalog *catalog;
    BB_VEC(struct piece) pieces;
};

static void add_waits(void *context, const struct bb_track *track, const struct bb_span *span,
                      const struct bb_wait *waits)
{
    struct tracer *tracer = context;
    for (; waits; waits = waits->outer)
        bb_totals_add_wait(tracer->totals, waits->track->id, waits->segment, track->id,
                           &span->segment);
}

/* Only the outermost wait: those that it leads through have rows of their own, or need none. */
static void add_first_wait(void *context, const struct bb_track *track, const struct bb_span *span,
                           const struct bb_wait *waits)
{
    while (waits && waits->outer)
        waits = waits->outer;
    add_waits(context, track, span, waits);
}

static void add_piece(void *context, const struct bb_track *track, const struct bb_span *span,
                      const struct bb_wait *waits)
{
    struct tracer *tracer = context;
    add_waits(tracer, track, span, waits);
    struct piece piece = { *span, track->id, track->process, 0 };
    /* A library's worker has no line of the user's, so it keeps that of whoever waits for it. */
    bool has_line = bb_catalog_has_user_line(tracer->catalog, span->segment.stack);
    for (; waits && !has_line; waits = waits->outer) {
        has_line = bb_catalog_has_user_line(tracer->catalog, waits->segment->stack);
        piece.waiter_stack = has_line ? waits->segment->stack : 0;
    }
    bb_vec_push(&tracer->pieces, piece);
}

/* Returns the time of the launch that started the chain of work ending in `job`. */
static int64_t trace_device(struct bb_totals *totals, const struct bb_jobs *jobs,
                            const struct bb_job *job, int64_t time)
{
    while (job && time > totals->start) {
        struct bb_segment segment = { .end = time };
        const struct bb_job *running = bb_jobs_step_back(jobs, &job, &time);
        segment.start = time;
        segment.stack = running->stack;
        segment.cause = bb_job_cause(running);
        bb_totals_add_path(totals, running->thread, &segment, 0, running->work.operation);
    }
    return time;
}

static void trace_back(struct tracer *tracer, const struct bb_jobs *jobs, int64_t time)
{
    /* The horizon counts as a wait for all device work, as the end of the recording does. */
    const struct piece *last = bb_vec_last(&tracer->pieces);
    if (!last)
        return;
    time = trace_device(tracer->totals, jobs, bb_jobs_in_flight(jobs, last->process, time), time);

    for (size_t at = tracer->pieces.count; at > 0; at--) {
        const struct piece *piece = &tracer->pieces.items[at - 1];
        struct bb_segment rest = piece->span.segment;
        if (rest.start < time && piece->span.awaited)
            time = trace_device(tracer->totals, jobs, piece->span.awaited, time);
        if (rest.start >= time)
            continue;
        rest.end = time;
        bb_totals_add_path(tracer->totals, piece->thread, &rest, piece->waiter_stack, 0);
        time = rest.start;
    }
}

/* These waits are not crossed, but their findings say what the other side was doing. */
static void explain_waits(struct tracer *tracer, const bb_track_list *tracks)
{
    struct bb_crossing crossing = { tracks, add_first_wait, tracer };
    bb_each(track, tracks) {
        bb_each(span, &(*track)->spans) {
            const struct bb_segment *wait = &span->segment;
            if (wait->is_blocked && wait->start < tracer->totals->end &&
                (wait->cause == BB_CAUSE_GIL || wait->cause == BB_CAUSE_DATA))
                bb_crossing_explain(&crossing, *track, wait);
        }
    }
}

void bb_path_settle(struct bb_totals *totals, const struct bb_catalog *catalog,
                    const bb_track_list *tracks, struct bb_track *root, const struct bb_jobs *jobs,
                    int64_t horizon)
{
    struct tracer tracer = { .totals = totals, .catalog = catalog };
    bb_crossing_follow(&(struct bb_crossing){ tracks, add_piece, &tracer }, root, totals->start,
                       horizon);
    trace_back(&tracer, jobs, horizon);
    explain_waits(&tracer, tracks);
    bb_vec_free(&tracer.pieces);
}
