#include "reduce/totals.h"

#include "base/clock.h"

#include <string.h>

/* Windows lengthen with the run, so a day has about 350 of them and a report reads few rows. */
#define SHORTEST_WINDOW BB_SECOND
#define LONGEST_WINDOW (600 * BB_SECOND)
#define WINDOW_SHARE_OF_RUN 32

/* Past this size only totals are written. */
#define EVENT_BYTES_LIMIT (INT64_C(1) << 30)

enum { MAX_KEYS = 6, MAX_VALUES = 3 };

/* A row of any table of totals: its key's columns, then its values', in the table's order. */
struct sum {
    struct sum_key {
        uint32_t column[MAX_KEYS];
    } key;
    int64_t values[MAX_VALUES];
};

static const struct {
    enum bb_row row;
    int keys, values;
} tables[BB_TOTAL_COUNT] = {
    [BB_TOTAL_THREAD] = { BB_ROW_THREAD_TIME, 3, 1 }, [BB_TOTAL_PATH] = { BB_ROW_PATH_TIME, 5, 1 },
    [BB_TOTAL_WAIT] = { BB_ROW_WAIT_TIME, 6, 1 },     [BB_TOTAL_API] = { BB_ROW_API_TIME, 3, 2 },
    [BB_TOTAL_GPU] = { BB_ROW_GPU_TIME, 4, 3 },
};

enum activity { BUSY, KERNEL, COMPUTE, COMM, COPY, ACTIVITY_COUNT };

static const unsigned activities_of[BB_OPERATION_KIND_COUNT] = {
    [BB_OPERATION_KERNEL] = 1 << BUSY | 1 << KERNEL | 1 << COMPUTE,
    [BB_OPERATION_COLLECTIVE] = 1 << BUSY | 1 << KERNEL | 1 << COMM,
    [BB_OPERATION_COPY] = 1 << BUSY | 1 << COPY,
    [BB_OPERATION_FILL] = 1 << BUSY,
};

/* For how long a stream, or with stream 0 a whole device, ran anything of each kind. */
struct occupancy {
    struct occupancy_key {
        uint32_t device, stream;
    } key;
    int64_t covered_until[ACTIVITY_COUNT];
    struct {
        int64_t ns[ACTIVITY_COUNT];
        int64_t first, last;
        bool is_used;
    } stretch;
};

void bb_totals_init(struct bb_totals *totals, struct bb_writer *writer)
{
    *totals = (struct bb_totals){ .writer = writer,
                                  .occupancies = BB_MAP_OF(struct occupancy),
                                  .window = 1,
                                  .keeps_events = true };
    for (int table = 0; table < BB_TOTAL_COUNT; table++)
        totals->sums[table] = BB_MAP_OF(struct sum);
}

void bb_totals_deinit(struct bb_totals *totals)
{
    for (int table = 0; table < BB_TOTAL_COUNT; table++)
        bb_map_free(&totals->sums[table]);
    bb_map_free(&totals->occupancies);
}

void bb_totals_begin(struct bb_totals *totals, int64_t end)
{
    totals->start = totals->end;
    totals->end = end;
    int64_t length = totals->window_start / WINDOW_SHARE_OF_RUN;
    if (totals->start - totals->window_start < BB_CLAMP(length, SHORTEST_WINDOW, LONGEST_WINDOW))
        return;
    totals->window++;
    totals->window_start = totals->start;
    if (totals->keeps_events && bb_writer_size(totals->writer) > EVENT_BYTES_LIMIT) {
        totals->keeps_events = false;
        bb_writer_note(totals->writer,
                       "The profile passed 1 GiB after %d s. From then on it holds totals, which "
                       "stay exact, but no single events.",
                       (int)(totals->start / BB_SECOND));
    }
}

static void write_sums(struct bb_totals *totals, enum bb_total table)
{
    bb_map_each(struct sum, sum, &totals->sums[table]) {
        int64_t columns[1 + MAX_KEYS + MAX_VALUES] = { totals->window };
        size_t count = 1;
        for (int i = 0; i < tables[table].keys; i++)
            columns[count++] = sum->key.column[i];
        for (int i = 0; i < tables[table].values; i++)
            columns[count++] = sum->values[i];
        bb_writer_put_numbers(totals->writer, tables[table].row, columns, count);
    }
    bb_map_free(&totals->sums[table]);
}

void bb_totals_write(struct bb_totals *totals)
{
    for (int table = 0; table < BB_TOTAL_COUNT; table++)
        write_sums(totals, table);
    bb_map_each(struct occupancy, each, &totals->occupancies) {
        const int64_t *ns = each->stretch.ns;
        if (each->stretch.is_used)
            bb_writer_put_all(totals->writer, BB_ROW_DEVICE_TIME, totals->window, each->key.device,
                              each->key.stream, ns[BUSY], ns[KERNEL], ns[COMPUTE], ns[COMM],
                              ns[COPY], each->stretch.first, each->stretch.last);
        memset(&each->stretch, 0, sizeof each->stretch);
    }
    bb_writer_put_all(totals->writer, BB_ROW_WINDOW, totals->window, totals->window_start,
                      totals->end, totals->keeps_events);
    bb_writer_put_all(totals->writer, BB_ROW_PROGRESS, totals->end);
}

static void add(struct bb_totals *totals, enum bb_total table, struct sum amount)
{
    struct sum *sum = bb_map_put(&totals->sums[table], &amount.key, NULL);
    for (int i = 0; i < MAX_VALUES; i++)
        sum->values[i] += amount.values[i];
}

static int64_t inside_stretch(const struct bb_totals *totals, const struct bb_segment *segment)
{
    return BB_MIN(segment->end, totals->end) - BB_MAX(segment->start, totals->start);
}

void bb_totals_add_thread(struct bb_totals *totals, uint32_t thread,
                          const struct bb_segment *segment)
{
    int64_t ns = BB_MIN(segment->end, totals->end) - segment->start;
    if (ns <= 0)
        return;
    add(totals, BB_TOTAL_THREAD,
        (struct sum){ { { thread, segment->stack, segment->cause } }, { ns } });
    if (totals->keeps_events)
        bb_writer_put_all(totals->writer, BB_ROW_THREAD_EVENT, segment->start, ns, thread,
                          segment->stack, segment->cause);
}

void bb_totals_add_path(struct bb_totals *totals, uint32_t thread, const struct bb_segment *segment,
                        uint32_t waiter_stack, uint32_t operation)
{
    struct sum_key key = { { thread, segment->stack, segment->cause, waiter_stack, operation } };
    int64_t ns = inside_stretch(totals, segment);
    if (ns > 0)
        add(totals, BB_TOTAL_PATH, (struct sum){ key, { ns } });
}

void bb_totals_add_wait(struct bb_totals *totals, uint32_t waiter, const struct bb_segment *wait,
                        uint32_t thread, const struct bb_segment *segment)
{
    struct sum_key key = { { waiter, wait->stack, wait->cause, thread, segment->stack,
                             segment->cause } };
    int64_t ns = inside_stretch(totals, segment);
    if (ns > 0)
        add(totals, BB_TOTAL_WAIT, (struct sum){ key, { ns } });
}

void bb_totals_add_call(struct bb_totals *totals, uint32_t thread, const struct bb_call *call)
{
    int64_t ns = call->end - call->start;
    add(totals, BB_TOTAL_API,
        (struct sum){ { { thread, call->stack, call->operation } }, { ns, 1 } });
    if (totals->keeps_events)
        bb_writer_put_all(totals->writer, BB_ROW_API_EVENT, call->start, ns, thread, call->stack,
                          call->operation, call->correlation);
}

static void occupy(struct bb_totals *totals, struct occupancy_key key, const struct bb_work *work)
{
    struct occupancy *occupancy = bb_map_put(&totals->occupancies, &key, NULL);
    for (int activity = 0; activity < ACTIVITY_COUNT; activity++) {
        int64_t *covered = &occupancy->covered_until[activity];
        if (activities_of[work->kind] >> activity & 1 && work->end > *covered) {
            occupancy->stretch.ns[activity] += work->end - BB_MAX(work->start, *covered);
            *covered = work->end;
        }
    }
    if (!occupancy->stretch.is_used)
        occupancy->stretch.first = work->start;
    occupancy->stretch.last = BB_MAX(occupancy->stretch.last, work->end);
    occupancy->stretch.is_used = true;
}

void bb_totals_add_job(struct bb_totals *totals, const struct bb_job *job)
{
    const struct bb_work *work = &job->work;
    int64_t ns = work->end - work->start;
    struct sum_key key = { { job->thread, job->stack, work->operation, work->stream } };
    add(totals, BB_TOTAL_GPU, (struct sum){ key, { ns, 1, work->bytes } });
    occupy(totals, (struct occupancy_key){ work->device, 0 }, work);
    occupy(totals, (struct occupancy_key){ work->device, work->stream }, work);
    if (totals->keeps_events)
        bb_writer_put_all(totals->writer, BB_ROW_GPU_EVENT, work->start, ns, job->thread,
                          job->stack, work->operation, work->correlation, work->stream, work->bytes,
                          work->geometry);
}
