/* One file's content in neutral terms. Its events go to the spool; the little that describes them,
 * and all that must be known before they are played, stays here. */
#pragma once

#include "base/clock.h"
#include "import/glossary.h"
#include "import/spool.h"

/* From a trace's first event to its last. Sums of longer times could overflow. */
#define BB_LONGEST_TRACE_DAYS 30
#define BB_LONGEST_TRACE (BB_SECOND * 86400 * BB_LONGEST_TRACE_DAYS)

#define BB_TRACE_NAME_SIZE 128

/* `id` is the profile's, and 0 until the trace is played; then too for what did nothing. */

struct bb_trace_process {
    int64_t key;
    uint32_t id;
    int64_t pid;
    char name[BB_TRACE_NAME_SIZE];
    bool is_python;
    int64_t work_ns;
};

struct bb_trace_thread {
    struct bb_trace_thread_key {
        int64_t pid, tid;
    } key;
    uint32_t process; /* Its index. */
    char name[BB_TRACE_NAME_SIZE];
    uint64_t spans;    /* Other than waits. */
    uint64_t activity; /* Operators and calls. */
    uint64_t backward_operators;
    int64_t first, last;
    int64_t steps_start, steps_end;
    bool has_steps;
};

struct bb_trace_device {
    uint32_t key;
    struct bb_device row; /* Without its texts. */
    char name[BB_TRACE_NAME_SIZE], uuid[BB_TRACE_NAME_SIZE];
};

struct bb_trace_stream {
    struct bb_trace_stream_key {
        uint32_t process, device, number; /* An index, and the file's own two numbers. */
    } key;
    struct bb_stream row;
    bool has_work;
};

/* One value that the range profiler counted for one kernel. */
struct bb_trace_counter {
    int64_t time; /* Orders the kernels, but is no measurement. */
    uint32_t correlation, metric, operation;
    double value;
};

struct bb_trace {
    const char *path, *source;
    struct bb_glossary *glossary;
    struct bb_spool *spool;
    struct bb_batch batch;

    char host[BB_TRACE_NAME_SIZE];
    int64_t rank;       /* Or BB_UNKNOWN. */
    int64_t world_size; /* 0 if unknown. */
    int64_t origin;     /* Of the events' times, since 1970; or BB_UNKNOWN. */
    int64_t first, last;
    uint64_t event_count, link_count, work_count, kernel_launches;
    double summed_ns, summed_bytes;
    bool is_cut_short, has_stacks;

    struct bb_map processes, threads, devices, streams;
    struct bb_map queued; /* The correlation ids that have work. */
    BB_VEC(struct bb_trace_counter) counters;
};

/* The arguments must outlive the trace. */
void bb_trace_init(struct bb_trace *trace, const char *path, struct bb_glossary *glossary,
                   struct bb_spool *spool);
void bb_trace_deinit(struct bb_trace *trace);

/* Each finds or adds one. The pointer holds until the next of its kind is added. */
struct bb_trace_process *bb_trace_process(struct bb_trace *trace, int64_t key);
struct bb_trace_thread *bb_trace_thread(struct bb_trace *trace, int64_t process_key, int64_t pid,
                                        int64_t tid);
struct bb_trace_device *bb_trace_device(struct bb_trace *trace, uint32_t number);
struct bb_trace_stream *bb_trace_stream(struct bb_trace *trace, int64_t process_key,
                                        uint32_t device, uint32_t number);

/* Cuts what does not fit. A NULL changes nothing. */
void bb_trace_set_name(char name[BB_TRACE_NAME_SIZE], const char *text);

/* These fail past one of the limits of docs/import.md. `err` does not say where. */
BB_MUST_CHECK bool bb_trace_check(const struct bb_trace *trace, struct bb_error *err);
BB_MUST_CHECK bool bb_trace_add(struct bb_trace *trace, const struct bb_event *event,
                                struct bb_error *err);

/* Says that an event lies too far from the others, and returns false. */
bool bb_trace_refuse_time(struct bb_error *err);

/* Whether the file has work for this call of the process with this index. */
bool bb_trace_has_work(const struct bb_trace *trace, uint32_t process, uint32_t correlation);

static inline struct bb_writer *bb_trace_writer(const struct bb_trace *trace)
{
    return trace->glossary->catalog->writer;
}
