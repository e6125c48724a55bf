/* Plays the run again under each change, to predict what the change would save.
 *
 * The host's line and the devices' streams each keep a clock per change. They meet at launches and
 * at synchronizations, also those that did not have to wait, so when one cost is removed the next
 * bottleneck takes over. Whatever a change does not remove takes as long as it did. */
#pragma once

#include "reduce/line.h"
#include "reduce/schedule.h"

struct bb_replay {
    struct bb_schedule schedule;
    struct bb_map links;
    struct bb_moment host;
    int64_t last_launch, work_since_launch; /* The second is the host's own. */
    enum bb_cause last_cause;               /* The host's, waits for a core aside. */
    int64_t last_copy_return;
    uint32_t last_copy_change, last_copy_thread;
    bool is_past_wall;
    int64_t saved_ns[BB_CHANGE_COUNT]; /* So far. */
};

void bb_replay_init(struct bb_replay *replay, const struct bb_catalog *catalog);
void bb_replay_deinit(struct bb_replay *replay);

void bb_replay_add_link(struct bb_replay *replay, struct bb_link link);

/* Goes on to `end`, or with `is_last` through every job. */
void bb_replay_settle(struct bb_replay *replay, const bb_line *line, const bb_track_list *tracks,
                      struct bb_jobs *jobs, int64_t end, bool is_last);
