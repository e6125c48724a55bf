#include "analysis/work.h"

#include "base/clock.h"

#include <math.h>

bool bb_operation_is_kernel(const struct bb_operation_row *operation)
{
    return operation->kind == BB_OPERATION_KERNEL || operation->kind == BB_OPERATION_COLLECTIVE;
}

void bb_work_sum_add(struct bb_work_sum *sum, const struct bb_work_row *row)
{
    sum->min_ns = sum->calls ? BB_MIN(sum->min_ns, row->min_ns) : row->min_ns;
    sum->max_ns = BB_MAX(sum->max_ns, row->max_ns);
    sum->ns += row->ns;
    sum->calls += row->calls;
    sum->squares += row->squares;
    sum->waited_ns += row->waited_ns;
    sum->bytes += row->bytes;
    sum->graph_calls += row->graph_calls;
    sum->launched += row->thread && row->stream ? row->calls : 0;
    sum->delay_ns += row->delay_ns;
}

struct bb_work_row bb_work_row_times(const struct bb_work_row *row, int64_t weight)
{
    struct bb_work_row all = *row;
    all.ns *= weight;
    all.calls *= weight;
    all.squares *= (double)weight;
    all.waited_ns *= weight;
    all.bytes *= weight;
    all.graph_calls *= weight;
    all.delay_ns *= (double)weight;
    return all;
}

double bb_work_sum_deviation(const struct bb_work_sum *sum)
{
    if (sum->calls == 0)
        return NAN;
    double mean = bb_share(sum->ns, sum->calls);
    return sqrt(fmax(sum->squares / (double)sum->calls - mean * mean, 0));
}

double bb_work_sum_mean_delay(const struct bb_work_sum *sum)
{
    return sum->launched ? sum->delay_ns / (double)sum->launched : NAN;
}

double bb_work_sum_bytes_per_second(const struct bb_work_sum *sum)
{
    return sum->ns && sum->bytes ? bb_share(sum->bytes, sum->ns) * BB_SECOND : NAN;
}

struct grouping {
    const struct bb_site_facts *sites;
    bb_work_totals totals;
    struct bb_tally *frames, *operations;
};

static struct grouping begin(const struct bb_site_facts *sites, size_t count)
{
    return (struct grouping){ sites,
                              { bb_alloc(count, sizeof(struct bb_work_total)), count, count },
                              bb_alloc(count, sizeof(struct bb_tally)),
                              bb_alloc(count, sizeof(struct bb_tally)) };
}

static void add(struct grouping *grouping, bb_id id, const struct bb_work_row *row)
{
    struct bb_work_total *total = &grouping->totals.items[id];
    bb_work_sum_add(row->stream ? &total->device : &total->api, row);
    bb_tally_add(&grouping->frames[id], grouping->sites[row->stack].frame, row->ns);
    if (row->stream)
        bb_tally_add(&grouping->operations[id], row->operation, row->ns);
}

static int by_time(const void *a, const void *b)
{
    const struct bb_work_total *left = a, *right = b;
    int order = BB_COMPARE(right->device.ns, left->device.ns);
    order = order ? order : BB_COMPARE(right->api.ns, left->api.ns);
    return order ? order : BB_COMPARE(left->id, right->id);
}

static bb_work_totals finish(struct grouping *grouping)
{
    bb_each(total, &grouping->totals) {
        total->id = total - grouping->totals.items;
        total->frame = bb_tally_finish(&grouping->frames[total->id]).id;
        total->operation = bb_tally_finish(&grouping->operations[total->id]).id;
    }
    free(grouping->frames);
    free(grouping->operations);
    bb_vec_keep(total, &grouping->totals, total->device.calls + total->api.calls > 0);
    bb_vec_sort(&grouping->totals, by_time);
    return grouping->totals;
}

bb_work_totals bb_work_by_operation(const struct bb_profile *profile,
                                    const struct bb_site_facts *sites, const bb_work_rows *rows)
{
    struct grouping grouping = begin(sites, profile->operations.count);
    bb_each(row, rows)
        add(&grouping, row->operation, row);
    return finish(&grouping);
}

bb_work_totals bb_work_by_line(const struct bb_profile *profile, const struct bb_site_facts *sites)
{
    struct grouping grouping = begin(sites, profile->frames.count);
    bb_each(row, &profile->gpu_time)
        add(&grouping, sites[row->stack].frame, row);
    bb_each(row, &profile->api_time)
        add(&grouping, sites[row->stack].frame, row);
    return finish(&grouping);
}
