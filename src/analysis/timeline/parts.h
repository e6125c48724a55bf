/* What the files that build a timeline share. */
#pragma once

#include "analysis/timeline/timeline.h"

/* With the limits in keep.c, this bounds a page's size and the time to open it. */
#define BB_TIMELINE_MOST_EVENTS 360000

/* Which lanes there are. The arrays are by id, and hold a lane's index plus one, or 0. */
struct bb_lane_index {
    uint32_t *of[BB_LANE_KIND_COUNT];
    bool *has_run;
};

/* Adds empty lanes for what matters most. The caller owns the result until _deinit(). */
struct bb_lane_index bb_timeline_choose_lanes(struct bb_timeline *timeline,
                                              const struct bb_analysis *analysis);
void bb_lane_index_deinit(struct bb_lane_index *index);

/* Events by their start and their length. */
struct bb_census {
    int64_t origin_ns;
    int shift; /* A slot is 2 to this power long. It grows with the latest event. */
    uint32_t *slots;
    int64_t by_length[64 * 8];
    int64_t count;
    struct bb_interval span; /* Of them all, if there is any. */
};

struct bb_census bb_census_begin(int64_t origin_ns);
void bb_census_deinit(struct bb_census *census);
void bb_census_add(struct bb_census *census, int64_t start_ns, int64_t ns);

/* No more than `count` events are at least as long as what this returns. */
int64_t bb_census_long_ns(const struct bb_census *census, int64_t count);

/* Stretches in which at most `count` events start: around a typical step, at the slowest ones, and
 * spread over the rest. They are in order and apart. The caller frees them. */
bb_intervals bb_census_stretches(const struct bb_census *census, const struct bb_analysis *analysis,
                                 int64_t count);

/* Sorts them, and joins those that touch. */
void bb_spans_join(bb_intervals *spans);

/* Sees an event, aligned and with its cause, in its lane. */
typedef void bb_lane_visitor(void *context, struct bb_lane *lane, const struct bb_event_row *event);

struct bb_timeline_source {
    const struct bb_analysis *analysis;
    struct bb_timeline *timeline;
    struct bb_lane_index index;
};

/* Visits the events that have a lane: the devices' first, then the calls, then the threads'. */
BB_MUST_CHECK bool bb_timeline_visit(const struct bb_timeline_source *source,
                                     bb_lane_visitor *visit, void *context, struct bb_error *err);

/* Fills the lanes with steps and events, and removes those that stay empty, which voids the index
 * of lanes. The timeline has its range already. */
BB_MUST_CHECK bool bb_timeline_keep(const struct bb_timeline_source *source,
                                    const struct bb_census *census, struct bb_error *err);

BB_MUST_CHECK bool bb_timeline_read_curves(const struct bb_timeline_source *source,
                                           struct bb_error *err);

static inline int64_t bb_process_offset(const struct bb_profile *profile, bb_id process)
{
    return profile->runs.items[profile->processes.items[process].run].offset_ns;
}
