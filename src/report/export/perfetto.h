/* What the files that write Perfetto's timeline share. */
#pragma once

#include "analysis/analysis.h"
#include "profile/details.h"
#include "report/export/track_events.h"

/* The tracks that others hang below, each by its row's id. */
struct bb_perfetto {
    struct bb_tracks tracks;
    const struct bb_analysis *analysis;
    const struct bb_profile *profile;
    int64_t origin_ns; /* The earliest recording's offset. */
    bb_track_uuid *processes, *threads, *devices;
};

/* What to add to a recording's times. */
static inline int64_t bb_perfetto_shift(const struct bb_perfetto *perfetto, bb_id run)
{
    return run ? perfetto->profile->runs.items[run].offset_ns - perfetto->origin_ns : 0;
}

/* A new track below a thread's, whose name also says which thread that is. */
bb_track_uuid bb_perfetto_side_track(struct bb_perfetto *perfetto, bb_id thread, const char *what);

/* Gives the event that is being written the line to which the stack is put down. */
void bb_perfetto_put_site(struct bb_perfetto *perfetto, bb_id stack);

BB_MUST_CHECK bool bb_perfetto_put_threads(struct bb_perfetto *perfetto, struct bb_error *err);
BB_MUST_CHECK bool bb_perfetto_put_gpu(struct bb_perfetto *perfetto, struct bb_error *err);
BB_MUST_CHECK bool bb_perfetto_put_counters(struct bb_perfetto *perfetto, struct bb_error *err);
