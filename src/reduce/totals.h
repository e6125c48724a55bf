/* Sums what each settled stretch holds, and writes it into the current window of time. */
#pragma once

#include "profile/catalog.h"
#include "reduce/jobs.h"

enum bb_total {
    BB_TOTAL_THREAD,
    BB_TOTAL_PATH,
    BB_TOTAL_WAIT,
    BB_TOTAL_API,
    BB_TOTAL_GPU,
    BB_TOTAL_COUNT,
};

struct bb_totals {
    struct bb_writer *writer;
    struct bb_map sums[BB_TOTAL_COUNT];
    struct bb_map occupancies;
    int64_t start, end; /* The stretch that is being settled. */
    int64_t window, window_start;
    bool keeps_events;
};

void bb_totals_init(struct bb_totals *totals, struct bb_writer *writer);
void bb_totals_deinit(struct bb_totals *totals);

/* A stretch begins where the last one ended. */
void bb_totals_begin(struct bb_totals *totals, int64_t end);
void bb_totals_write(struct bb_totals *totals);

/* The part of the segment that lies before the stretch's end. */
void bb_totals_add_thread(struct bb_totals *totals, uint32_t thread,
                          const struct bb_segment *segment);

/* These two take the part of `segment` that lies inside the stretch. */
void bb_totals_add_path(struct bb_totals *totals, uint32_t thread, const struct bb_segment *segment,
                        uint32_t waiter_stack, uint32_t operation);
void bb_totals_add_wait(struct bb_totals *totals, uint32_t waiter, const struct bb_segment *wait,
                        uint32_t thread, const struct bb_segment *segment);

/* Calls and jobs count whole. Jobs must come in the order of their starts. */
void bb_totals_add_call(struct bb_totals *totals, uint32_t thread, const struct bb_call *call);
void bb_totals_add_job(struct bb_totals *totals, const struct bb_job *job);
