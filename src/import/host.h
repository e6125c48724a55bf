/* Turns the nested spans of a trace's threads into segments, calls and visits for the reducer. */
#pragma once

#include "import/counters.h"
#include "reduce/reduce.h"

struct bb_host;

/* The arguments must outlive it. */
struct bb_host *bb_host_create(const struct bb_trace *trace, struct bb_reducer *reducer,
                               struct bb_counters *counters);
void bb_host_destroy(struct bb_host *host);

/* Gives the trace's thread with this index its track. A process's main thread comes first. The
 * events of a thread that has no track are passed over. */
void bb_host_add_thread(struct bb_host *host, uint32_t index, struct bb_track *track,
                        uint32_t main_index);

/* Takes spans and calls in the spool's order, with times from 0. Fails if they nest too deep. */
BB_MUST_CHECK bool bb_host_enter(struct bb_host *host, const struct bb_event *event,
                                 struct bb_error *err);

/* Brings each track's segments and calls up to `time`, before which no more events start. */
void bb_host_reach(struct bb_host *host, int64_t time);
