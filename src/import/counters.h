/* Gives the range profiler's counters the stack and scope of their kernel's launch. */
#pragma once

#include "import/trace.h"
#include "reduce/reduce.h"

struct bb_counters {
    struct bb_trace *trace;
    struct bb_reducer *reducer;
    bool goes_by_order; /* The ranges have no correlation ids, but there is one for each launch. */
    uint32_t launches;
};

/* Reorders the trace's counters, and marks them as they are used. */
void bb_counters_init(struct bb_counters *counters, struct bb_trace *trace,
                      struct bb_reducer *reducer);

/* Takes each call that launches a kernel, in order. */
void bb_counters_add_launch(struct bb_counters *counters, const struct bb_track *track,
                            const struct bb_call *call);

/* Adds those whose launch was not found. */
void bb_counters_finish(struct bb_counters *counters);
