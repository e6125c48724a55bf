#include "reduce/schedule.h"

/* Between two kernels that are both queued. */
#define BACK_TO_BACK BB_US

/* Events that nothing has waited for by then are dropped, once there are many. */
#define EVENT_LIFETIME (10 * BB_SECOND)
#define FEW_EVENTS 4096

#define LONG_AGO (INT64_MIN / 4)

struct finished {
    int64_t called;
    struct bb_moment end;
};

/* A stream, as the replay runs it. */
struct queue {
    uint32_t key; /* The stream. */
    uint32_t process, device;
    enum bb_stream_kind kind;
    struct bb_moment free;    /* When its last job ends. */
    struct bb_moment awaited; /* The events that its next one waits for. */
    BB_VEC(struct finished) history;
};

/* An event by process and number, or a copy engine by device and direction. */
struct marker {
    struct marker_key {
        uint32_t owner, number;
    } key;
    struct bb_moment moment;
};

void bb_schedule_init(struct bb_schedule *schedule, const struct bb_catalog *catalog)
{
    *schedule = (struct bb_schedule){ .catalog = catalog,
                                      .wall_end = INT64_MAX,
                                      .queues = BB_MAP_OF(struct queue),
                                      .events = BB_MAP_OF(struct marker),
                                      .copy_engines = BB_MAP_OF(struct marker) };
}

void bb_schedule_deinit(struct bb_schedule *schedule)
{
    bb_map_each(struct queue, queue, &schedule->queues)
        bb_vec_free(&queue->history);
    bb_map_free(&schedule->queues);
    bb_map_free(&schedule->events);
    bb_map_free(&schedule->copy_engines);
}

static struct queue *queue_of(struct bb_schedule *schedule, uint32_t stream)
{
    bool added;
    struct queue *queue = bb_map_put(&schedule->queues, &stream, &added);
    if (added)
        queue->free = queue->awaited = bb_moment_at(LONG_AGO);
    return queue;
}

static struct bb_moment *marker_in(struct bb_map *markers, uint32_t owner, uint32_t number)
{
    bool added;
    struct marker *marker = bb_map_put(markers, &(struct marker_key){ owner, number }, &added);
    if (added)
        marker->moment = bb_moment_at(LONG_AGO);
    return &marker->moment;
}

/* The legacy default stream waits for every blocking stream of its context, and they for it. */
static struct bb_moment default_stream_order(const struct bb_schedule *schedule,
                                             const struct queue *queue)
{
    struct bb_moment moment = bb_moment_at(LONG_AGO);
    if (queue->kind != BB_STREAM_DEFAULT && queue->kind != BB_STREAM_BLOCKING)
        return moment;
    enum bb_stream_kind ordered =
        queue->kind == BB_STREAM_DEFAULT ? BB_STREAM_BLOCKING : BB_STREAM_DEFAULT;
    bb_map_each(const struct queue, other, &schedule->queues)
        if (other->kind == ordered && other->process == queue->process &&
            other->device == queue->device)
            bb_moment_await(&moment, &other->free, 0);
    return moment;
}

const struct bb_moment *bb_schedule_end_of(const struct bb_schedule *schedule,
                                           const struct bb_job *job)
{
    const struct queue *queue =
        job->is_replayed ? bb_map_find(&schedule->queues, &job->work.stream) : NULL;
    if (!queue)
        return NULL;
    size_t at = bb_vec_search(each, &queue->history, each->end.real >= job->work.end);
    return at < queue->history.count ? &queue->history.items[at].end : NULL;
}

bool bb_work_is_small_copy(const struct bb_work *work)
{
    return work->kind == BB_OPERATION_COPY && work->bytes < BB_SMALL_COPY_BYTES &&
           work->destination == BB_MEMORY_DEVICE && work->source != BB_MEMORY_DEVICE;
}

/* Whatever delayed the start and is not explained stays, under every change. */
static struct bb_moment start_of(const struct bb_job *job, const struct bb_moment *launch,
                                 const struct bb_moment *ready)
{
    struct bb_moment start = *ready, launched = *launch;
    bool was_queued = job->thread ? ready->real > launch->real
                                  : job->work.start - ready->real <= BB_LAUNCH_LATENCY;
    if (was_queued) {
        if (job->thread)
            bb_moment_await(&start, launch, 0);
        bb_moment_delay(&start, job->work.start - start.real);
    } else {
        bb_moment_delay(&start, BB_MIN(job->work.start - ready->real, BACK_TO_BACK));
        bb_moment_delay(&launched, job->work.start - launch->real);
        bb_moment_await(&start, &launched, 0);
    }
    return start;
}

static int64_t inside_wall(const struct bb_schedule *schedule, int64_t start, int64_t end)
{
    int64_t ns = BB_MIN(end, schedule->wall_end) - BB_MAX(start, schedule->wall_start);
    return BB_MAX(ns, 0);
}

static struct bb_moment end_of(struct bb_schedule *schedule, const struct bb_job *job,
                               const struct bb_moment *start, int64_t ready)
{
    const struct bb_work *work = &job->work;
    struct bb_moment end = *start;
    bb_moment_delay(&end, work->end - work->start);
    /* As on the critical path, a gap before work that was queued counts with that work. */
    int64_t ns = inside_wall(schedule, work->start, work->end);
    int64_t with_gap = inside_wall(schedule, BB_MIN(ready, work->start), work->end);
    end.changed[bb_job_cause(job)] -= with_gap;
    if (bb_work_is_small_copy(work))
        end.changed[BB_CHANGE_NO_SMALL_COPIES] -= with_gap;
    if (bb_catalog_is_plain_fp32_product(schedule->catalog, work->operation))
        end.changed[BB_CHANGE_TENSOR_CORES] -= ns - ns / BB_TENSOR_CORE_GAIN;
    if (bb_work_is_pageable(work) && work->bytes >= BB_SMALL_COPY_BYTES) {
        /* It leaves its stream, but each direction still carries one copy at a time. */
        struct bb_moment *engine =
            marker_in(&schedule->copy_engines, work->device, work->destination == BB_MEMORY_DEVICE);
        int64_t *engine_free = &engine->changed[BB_CHANGE_PINNED_COPIES];
        end.changed[BB_CHANGE_PINNED_COPIES] -= with_gap;
        *engine_free = BB_MAX(*engine_free, end.changed[BB_CHANGE_PINNED_COPIES]) + ns;
        engine->real = work->end;
    }
    return end;
}

static int64_t time_held(int64_t until, const struct bb_job *job, int64_t otherwise_ready)
{
    int64_t ns = BB_MIN(until, job->work.start) - otherwise_ready;
    return BB_MAX(ns, 0);
}

void bb_schedule_run(struct bb_schedule *schedule, const struct bb_jobs *jobs, struct bb_job *job,
                     const struct bb_moment *launch)
{
    const struct bb_work *work = &job->work;
    struct queue *queue = queue_of(schedule, work->stream);
    queue->process = work->process;
    queue->device = work->device;
    queue->kind = work->stream_kind;
    struct bb_moment by_default = default_stream_order(schedule, queue), by_event = queue->awaited;
    int64_t own = job->thread ? BB_MAX(launch->real, queue->free.real) : work->start;
    job->held_by_default_ns = time_held(by_default.real, job, own);
    job->held_by_event_ns = time_held(by_event.real, job, BB_MAX(own, by_default.real));

    /* A start that is still unexplained may show a wait for which there is no link. */
    int64_t explained = own + job->held_by_default_ns + job->held_by_event_ns;
    const struct bb_job *before =
        work->start - explained > BB_LAUNCH_LATENCY ? bb_jobs_before(jobs, job) : NULL;
    const struct bb_moment *inferred = before ? bb_schedule_end_of(schedule, before) : NULL;
    if (inferred && inferred->real > explained) {
        bb_moment_await(&by_event, inferred, 0);
        /* Copies in one direction also queue for their engine, which is no event. */
        if (work->kind != BB_OPERATION_COPY || before->work.kind != BB_OPERATION_COPY)
            job->held_by_event_ns += time_held(inferred->real, job, explained);
    }

    if (job->held_by_default_ns + job->held_by_event_ns > 0)
        job->held_until = BB_MAX(by_default.real, by_event.real);

    struct bb_moment ready = queue->free;
    bb_moment_await(&ready, &by_event, 0);
    bb_moment_await(&ready, &by_default, 1U << BB_CHANGE_NO_DEFAULT_STREAM);
    struct bb_moment start = start_of(job, launch, &ready);
    struct bb_moment end = end_of(schedule, job, &start, BB_MAX(ready.real, launch->real));
    bb_moment_await(&queue->free, &end, 0);
    bb_vec_push(&queue->history, (struct finished){ job->called, queue->free });
    job->is_replayed = true;
}

void bb_schedule_link(struct bb_schedule *schedule, const struct bb_link *link)
{
    if (link->kind != BB_LINK_RECORD && link->kind != BB_LINK_STREAM_WAIT)
        return;
    struct queue *queue = queue_of(schedule, link->stream);
    struct bb_moment *event = marker_in(&schedule->events, link->process, link->event);
    if (link->kind == BB_LINK_STREAM_WAIT) {
        bb_moment_await(&queue->awaited, event, 0);
    } else {
        *event = queue->free;
        bb_moment_await(event, &queue->awaited, 0);
    }
}

/* The end of the queue's last job from before the call, if that had come when the call returned. */
static const struct bb_moment *emptied_by(const struct queue *queue, const struct bb_call *call)
{
    size_t at = queue->history.count;
    while (at > 0 && queue->history.items[at - 1].called >= call->start)
        at--;
    const struct bb_moment *end = at ? &queue->history.items[at - 1].end : NULL;
    return end && end->real <= call->end ? end : NULL;
}

struct bb_moment bb_schedule_needed_by(const struct bb_schedule *schedule, uint32_t process,
                                       const struct bb_call *call, const struct bb_link *link)
{
    struct bb_moment needed = bb_moment_at(LONG_AGO);
    if (link && link->kind == BB_LINK_EVENT_SYNC) {
        const struct marker *event =
            bb_map_find(&schedule->events, &(struct marker_key){ process, link->event });
        return event && event->moment.real <= call->end ? event->moment : needed;
    }
    /* Without a link, any stream that was empty by its return may be the one that it named. */
    bool names_stream = link && link->kind == BB_LINK_STREAM_SYNC;
    bb_map_each(const struct queue, queue, &schedule->queues) {
        bool is_named = names_stream ? queue->key == link->stream : queue->process == process;
        const struct bb_moment *end = is_named ? emptied_by(queue, call) : NULL;
        if (end)
            bb_moment_await(&needed, end, 0);
    }
    return needed;
}

static void await_part_before(struct bb_moment *host, struct bb_moment end)
{
    bb_moment_delay(&end, BB_MIN(host->real - end.real, 0));
    bb_moment_await(host, &end, 0);
}

void bb_schedule_drain(const struct bb_schedule *schedule, struct bb_moment *host)
{
    bb_map_each(const struct queue, queue, &schedule->queues)
        await_part_before(host, queue->free);
    bb_map_each(const struct marker, engine, &schedule->copy_engines)
        await_part_before(host, engine->moment);
}

void bb_schedule_forget(struct bb_schedule *schedule, int64_t time)
{
    bb_map_each(struct queue, queue, &schedule->queues) {
        const struct finished *last = bb_vec_last(&queue->history);
        bb_vec_keep(each, &queue->history, each->end.real > time || each == last);
    }
    if (schedule->events.count < FEW_EVENTS)
        return;
    struct bb_map kept = BB_MAP_OF(struct marker);
    bb_map_each(const struct marker, event, &schedule->events)
        if (event->moment.real > time - EVENT_LIFETIME)
            *(struct marker *)bb_map_put(&kept, &event->key, NULL) = *event;
    bb_map_free(&schedule->events);
    schedule->events = kept;
}
