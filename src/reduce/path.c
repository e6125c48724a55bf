/* Goes back over the host's line. At each wait for a device it follows the device's work back to a
 * launch, skipping the host's pieces that ran beside it. */
#include "reduce/path.h"

/* Returns the time of the launch that started the chain of work ending in `job`. */
static int64_t trace_device(struct bb_totals *totals, const struct bb_jobs *jobs,
                            const struct bb_job *job, int64_t time)
{
    while (job && time > totals->start) {
        struct bb_segment segment = { .end = time };
        const struct bb_job *running = bb_jobs_step_back(jobs, &job, &time);
        segment.start = time;
        segment.stack = running->stack;
        segment.scope = running->scope;
        segment.cause = bb_job_cause(running);
        bb_totals_add_path(totals, running->thread, &segment, 0, running->work.operation);
    }
    return time;
}

void bb_path_settle(struct bb_totals *totals, const bb_line *line, const struct bb_jobs *jobs)
{
    const struct bb_piece *last = bb_vec_last(line);
    if (!last)
        return;
    /* The horizon counts as a wait for all device work, as the end of the recording does. */
    int64_t time = last->span.segment.end;
    time = trace_device(totals, jobs, bb_jobs_in_flight(jobs, last->process, time), time);

    for (size_t at = line->count; at > 0; at--) {
        const struct bb_piece *piece = &line->items[at - 1];
        struct bb_segment rest = piece->span.segment;
        if (rest.start < time && piece->span.awaited)
            time = trace_device(totals, jobs, piece->span.awaited, time);
        if (rest.start >= time)
            continue;
        rest.end = time;
        bb_totals_add_path(totals, piece->thread, &rest, piece->waiter_stack, 0);
        time = rest.start;
    }
}
