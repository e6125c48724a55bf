#include "import/trace.h"

#include <stdio.h>

/* Of threads, of streams and of devices. */
#define MOST_PLACES 65536

#define MOST_EVENTS 1000000000

/* Of nanoseconds, which makes nine years, and of bytes. A profile holds a few times as much. */
#define LARGEST_TOTAL 0x1p58

/* Sixty-four correlation ids in a row. */
struct queued {
    struct queued_key {
        uint32_t process, group;
    } key;
    uint64_t bits;
};

void bb_trace_init(struct bb_trace *trace, const char *path, struct bb_glossary *glossary,
                   struct bb_spool *spool)
{
    *trace = (struct bb_trace){ .path = path,
                                .glossary = glossary,
                                .spool = spool,
                                .rank = BB_UNKNOWN,
                                .origin = BB_UNKNOWN,
                                .first = INT64_MAX,
                                .last = INT64_MIN,
                                .processes = BB_MAP_OF(struct bb_trace_process),
                                .threads = BB_MAP_OF(struct bb_trace_thread),
                                .devices = BB_MAP_OF(struct bb_trace_device),
                                .streams = BB_MAP_OF(struct bb_trace_stream),
                                .queued = BB_MAP_OF(struct queued) };
}

void bb_trace_deinit(struct bb_trace *trace)
{
    bb_map_free(&trace->processes);
    bb_map_free(&trace->threads);
    bb_map_free(&trace->devices);
    bb_map_free(&trace->streams);
    bb_map_free(&trace->queued);
    bb_vec_free(&trace->counters);
}

struct bb_trace_process *bb_trace_process(struct bb_trace *trace, int64_t key)
{
    return bb_map_put(&trace->processes, &key, NULL);
}

struct bb_trace_thread *bb_trace_thread(struct bb_trace *trace, int64_t process_key, int64_t pid,
                                        int64_t tid)
{
    bool added;
    struct bb_trace_thread *thread =
        bb_map_put(&trace->threads, &(struct bb_trace_thread_key){ pid, tid }, &added);
    if (added) {
        thread->process = bb_map_index(&trace->processes, bb_trace_process(trace, process_key));
        thread->first = thread->steps_start = INT64_MAX;
        thread->last = thread->steps_end = INT64_MIN;
    }
    return thread;
}

struct bb_trace_device *bb_trace_device(struct bb_trace *trace, uint32_t number)
{
    return bb_map_put(&trace->devices, &number, NULL);
}

struct bb_trace_stream *bb_trace_stream(struct bb_trace *trace, int64_t process_key,
                                        uint32_t device, uint32_t number)
{
    uint32_t process = bb_map_index(&trace->processes, bb_trace_process(trace, process_key));
    return bb_map_put(&trace->streams, &(struct bb_trace_stream_key){ process, device, number },
                      NULL);
}

void bb_trace_set_name(char name[BB_TRACE_NAME_SIZE], const char *text)
{
    if (text)
        snprintf(name, BB_TRACE_NAME_SIZE, "%s", text);
}

static void count_span(struct bb_trace *trace, const struct bb_event *event)
{
    struct bb_trace_thread *thread = bb_map_at(&trace->threads, event->place);
    const struct bb_term *term = bb_glossary_at(trace->glossary, event->term);
    thread->first = BB_MIN(thread->first, event->start);
    thread->last = BB_MAX(thread->last, event->end);
    thread->spans += term->kind != BB_TERM_WAIT;
    thread->activity += term->kind == BB_TERM_OPERATOR || term->kind == BB_TERM_CALL;
    thread->backward_operators += term->is_backward;
    trace->kernel_launches += term->launches_kernel;
    trace->has_stacks |= term->kind == BB_TERM_FRAME || event->span.stack;
    if (term->is_step) {
        thread->has_steps = true;
        thread->steps_start = BB_MIN(thread->steps_start, event->start);
        thread->steps_end = BB_MAX(thread->steps_end, event->end);
    }
}

static void count_work(struct bb_trace *trace, const struct bb_event *event)
{
    struct bb_trace_stream *stream = bb_map_at(&trace->streams, event->place);
    struct bb_trace_process *process = bb_map_at(&trace->processes, stream->key.process);
    struct queued_key key = { stream->key.process, event->correlation / 64 };
    struct queued *queued = bb_map_put(&trace->queued, &key, NULL);
    queued->bits |= UINT64_C(1) << event->correlation % 64;
    stream->has_work = true;
    process->work_ns = BB_MIN(process->work_ns + event->end - event->start, INT64_MAX / 2);
    trace->work_count++;
    trace->summed_bytes += (double)event->work.bytes;
}

bool bb_trace_refuse_time(struct bb_error *err)
{
    return bb_fail(err, 0, "this event lies more than %d days from another, so a time is wrong",
                   BB_LONGEST_TRACE_DAYS);
}

bool bb_trace_check(const struct bb_trace *trace, struct bb_error *err)
{
    if (trace->threads.count > MOST_PLACES || trace->streams.count > MOST_PLACES ||
        trace->devices.count > MOST_PLACES)
        return bb_fail(err, 0, "a trace may have %d each of threads, streams and devices at most",
                       MOST_PLACES);
    if (trace->event_count + trace->link_count + trace->counters.count > MOST_EVENTS)
        return bb_fail(err, 0, "a trace may have a billion events at most");
    /* A thread's or a device's idle time counts too. */
    double places = (double)(trace->threads.count + trace->streams.count);
    double length = trace->event_count ? (double)(trace->last - trace->first) : 0;
    if (trace->summed_ns + places * length > LARGEST_TOTAL)
        return bb_fail(err, 0, "the times add up to more than 9 years, so some are wrong");
    if (trace->summed_bytes > LARGEST_TOTAL)
        return bb_fail(err, 0, "the sizes add up to more than 256 PiB, so some are wrong");
    return bb_glossary_check(trace->glossary, err);
}

bool bb_trace_add(struct bb_trace *trace, const struct bb_event *event, struct bb_error *err)
{
    /* A link only describes a call, and has a time so that it is played near that. */
    if (event->kind != BB_EVENT_LINK) {
        trace->first = BB_MIN(trace->first, event->start);
        trace->last = BB_MAX(trace->last, event->end);
        if ((uint64_t)trace->last - (uint64_t)trace->first > BB_LONGEST_TRACE)
            return bb_trace_refuse_time(err);
        trace->event_count++;
        trace->summed_ns += (double)(event->end - event->start);
    }
    trace->link_count += event->kind == BB_EVENT_LINK;
    if (event->kind == BB_EVENT_SPAN || event->kind == BB_EVENT_CALL)
        count_span(trace, event);
    else if (event->kind == BB_EVENT_WORK)
        count_work(trace, event);
    bb_spool_add(trace->spool, event);
    return bb_trace_check(trace, err);
}

bool bb_trace_has_work(const struct bb_trace *trace, uint32_t process, uint32_t correlation)
{
    const struct queued *queued =
        bb_map_find(&trace->queued, &(struct queued_key){ process, correlation / 64 });
    return queued && queued->bits >> correlation % 64 & 1;
}
