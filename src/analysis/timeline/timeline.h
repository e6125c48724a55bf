/* A profile's events in lanes, reduced to a size that does not depend on the profile's.
 *
 * A small profile keeps everything. A large one keeps a few stretches whole, and elsewhere its
 * longest events and a launch of each kernel. The other events are merged with their neighbours
 * into blends, so that every lane still has its true shares.
 *
 * All times are aligned: each has its recording's offset added. */
#pragma once

#include "analysis/analysis.h"
#include "profile/details.h"

struct bb_interval {
    int64_t from_ns, to_ns;
};

typedef BB_VEC(struct bb_interval) bb_intervals;

/* In the order in which a process shows them. */
enum bb_lane_kind {
    BB_LANE_STEPS,
    BB_LANE_CHECKPOINTS,
    BB_LANE_THREAD,
    BB_LANE_API,
    BB_LANE_STREAM,
    BB_LANE_KIND_COUNT,
};

enum bb_step_mark { BB_STEP_STEADY, BB_STEP_WARM_UP, BB_STEP_SLOW };

/* Stands for several events, and spans them and the gaps between them. */
struct bb_blend {
    int64_t count;
    int64_t ns[BB_NO_CAUSE + 1]; /* By cause. Steps and API calls have none. */
};

struct bb_lane_item {
    struct bb_event_row event; /* A blend has only its times. */
    uint32_t blend;            /* Its index in the timeline's plus one, or 0. */
    /* The call that launched device work: its lane's index plus one, or 0, and its own index. */
    uint32_t launch_lane, launch;
    enum bb_step_mark mark;
    int64_t number; /* A step's, which may be BB_UNKNOWN. */
    char *text;     /* A checkpoint's. */
};

struct bb_lane {
    enum bb_lane_kind kind;
    bb_id id; /* Of a thread or a stream; for steps and checkpoints, of the process. */
    bb_id process;
    bool is_idle;                      /* It did next to nothing. */
    BB_VEC(struct bb_lane_item) items; /* By their start. */
};

struct bb_curve_point {
    int64_t time_ns;
    double value; /* From then until the next point. */
};

struct bb_curve {
    const char *title;
    const char *unit; /* "cores", "bytes", "bytes/s" or "share" */
    bb_id run, process, device;
    bool is_thinned; /* To the extremes of short intervals. */
    BB_VEC(struct bb_curve_point) points;
};

struct bb_timeline {
    struct bb_interval range;
    bb_id main_thread;            /* It marks the steps, or has most of the critical path. */
    BB_VEC(struct bb_lane) lanes; /* By rank, process and kind. None is empty. */
    BB_VEC(struct bb_blend) blends;
    BB_VEC(struct bb_curve) curves;

    int64_t event_count, kept_count; /* Of the lanes of threads, calls and streams. */
    bb_intervals stretches;          /* Where all is kept, in order. Empty if nothing is blended. */
    bb_intervals holes;              /* Where the profile itself has no events. */
    struct {
        int64_t runs, threads, streams, checkpoints;
        int64_t stacks; /* These were cut back to a caller. */
    } left_out;
};

/* Reads the events twice. The caller owns *out until bb_timeline_deinit(), also after a failure. */
BB_MUST_CHECK bool bb_timeline_read(const struct bb_analysis *analysis, struct bb_timeline *out,
                                    struct bb_error *err);
void bb_timeline_deinit(struct bb_timeline *timeline);
