#include "reduce/spans.h"

struct builder {
    struct bb_track *track;
    size_t segment; /* The first that may still be needed. */
    int64_t time;   /* Spans reach this far. */
};

static void copy_segments_until(struct builder *builder, int64_t time)
{
    struct bb_track *track = builder->track;
    for (; builder->segment < track->segments.count; builder->segment++) {
        struct bb_segment part = track->segments.items[builder->segment];
        bool goes_on = part.end > time;
        part.start = BB_MAX(part.start, builder->time);
        part.end = BB_MIN(part.end, time);
        if (part.start < part.end)
            bb_vec_push(&track->spans, (struct bb_span){ .segment = part });
        if (goes_on)
            break;
    }
    builder->time = time;
}

static void reverse(struct bb_span *first, struct bb_span *last)
{
    for (; first < last; first++, last--) {
        struct bb_span swapped = *first;
        *first = *last;
        *last = swapped;
    }
}

static void add_wait(struct bb_track *track, const struct bb_jobs *jobs, struct bb_span wait)
{
    size_t first = track->spans.count;
    const struct bb_job *job = wait.awaited;
    for (int64_t time = wait.segment.end; time > wait.segment.start;) {
        struct bb_span span = wait;
        span.segment.end = time;
        span.segment.cause = bb_job_cause(bb_jobs_step_back(jobs, &job, &time));
        time = span.segment.start = job ? BB_MAX(time, wait.segment.start) : wait.segment.start;
        struct bb_span *later = track->spans.count > first ? bb_vec_last(&track->spans) : NULL;
        if (later && later->segment.cause == span.segment.cause)
            later->segment.start = time;
        else if (time < span.segment.end)
            bb_vec_push(&track->spans, span);
    }
    reverse(track->spans.items + first, bb_vec_last(&track->spans));
}

/* Without the device's records, as after a kill, the call's name is all there is to go by. */
static enum bb_cause cause_without_job(const struct bb_track *track, const struct bb_call *call)
{
    bool lacks_records = call->end == BB_STILL_OPEN || track->lost_launch;
    if (!lacks_records || call->kind == BB_CALL_MEMORY)
        return BB_CAUSE_NATIVE;
    return call->kind == BB_CALL_COPY ? BB_CAUSE_TRANSFER : BB_CAUSE_GPU;
}

static void add_call(struct bb_track *track, const struct bb_jobs *jobs, const struct bb_call *call,
                     struct bb_span span)
{
    struct bb_span rest = { .segment = span.segment };
    if (span.awaited) {
        /* Allocating and freeing take time of their own, which can be far longer than the wait. */
        if (call->kind == BB_CALL_MEMORY)
            span.segment.end =
                BB_CLAMP(span.awaited->work.end, span.segment.start, span.segment.end);
        if (span.segment.start < span.segment.end)
            add_wait(track, jobs, span);
        rest.segment.start = span.segment.end;
    }
    rest.segment.cause = cause_without_job(track, call);
    if (rest.segment.start < rest.segment.end)
        bb_vec_push(&track->spans, rest);
}

void bb_spans_build(struct bb_track *track, const struct bb_jobs *jobs, int64_t horizon)
{
    track->spans.count = 0;
    if (track->segments.count == 0)
        return;
    struct builder builder = { .track = track, .time = track->segments.items[0].start };
    horizon = BB_MIN(horizon, track->segments.items[track->segments.count - 1].end);
    bb_each(call, &track->calls) {
        struct bb_span span = {
            .segment = { .start = BB_MAX(call->start, builder.time),
                         .end = BB_MIN(call->end, horizon),
                         .stack = call->stack,
                         .scope = call->scope },
        };
        if (span.segment.start >= span.segment.end)
            continue;
        span.awaited = bb_jobs_awaited_by(jobs, track, call);
        call->has_waited = span.awaited != NULL;
        if (!span.awaited && !bb_call_may_wait(call->kind))
            continue;
        copy_segments_until(&builder, span.segment.start);
        add_call(track, jobs, call, span);
        builder.time = span.segment.end;
    }
    copy_segments_until(&builder, horizon);
}
