/* Device work and API calls, summed by operation or by line. */
#pragma once

#include "analysis/sites.h"
#include "analysis/tally.h"

struct bb_work_sum {
    int64_t ns, calls, min_ns, max_ns;
    double squares;
    int64_t waited_ns, bytes, graph_calls;
    int64_t launched; /* Calls whose launch is known, */
    double delay_ns;  /* and their time from launch to start. */
};

void bb_work_sum_add(struct bb_work_sum *sum, const struct bb_work_row *row);

/* For a row that stands for so many like it. */
struct bb_work_row bb_work_row_times(const struct bb_work_row *row, int64_t weight);

/* These are NAN where there is nothing to divide by. */
double bb_work_sum_deviation(const struct bb_work_sum *sum);
double bb_work_sum_mean_delay(const struct bb_work_sum *sum);
double bb_work_sum_bytes_per_second(const struct bb_work_sum *sum);

struct bb_work_total {
    bb_id id;
    struct bb_work_sum device, api;
    bb_id frame;     /* Where most of it was launched or called; 0 if that is unknown. */
    bb_id operation; /* The kernel, copy or fill that took most of it; else 0. */
};

/* Those that have any calls, the largest first. The caller frees them. */
typedef BB_VEC(struct bb_work_total) bb_work_totals;

bb_work_totals bb_work_by_operation(const struct bb_profile *profile,
                                    const struct bb_site_facts *sites, const bb_work_rows *rows);
bb_work_totals bb_work_by_line(const struct bb_profile *profile, const struct bb_site_facts *sites);

bool bb_operation_is_kernel(const struct bb_operation_row *operation);
