/* The devices' side of a replay: streams, and what orders one against another. */
#pragma once

#include "profile/catalog.h"
#include "reduce/jobs.h"
#include "reduce/moment.h"

struct bb_schedule {
    const struct bb_catalog *catalog;
    int64_t wall_start, wall_end; /* Changes apply only between these. */
    struct bb_map queues, events, copy_engines;
};

void bb_schedule_init(struct bb_schedule *schedule, const struct bb_catalog *catalog);
void bb_schedule_deinit(struct bb_schedule *schedule);

/* Runs a job that the host queued at `launch`, and notes in it what held it back. Jobs, and links
 * among them, must come in the order of their calls. */
void bb_schedule_run(struct bb_schedule *schedule, const struct bb_jobs *jobs, struct bb_job *job,
                     const struct bb_moment *launch);
void bb_schedule_link(struct bb_schedule *schedule, const struct bb_link *link);

/* When the job ended, or NULL if it has not been run or is forgotten. */
const struct bb_moment *bb_schedule_end_of(const struct bb_schedule *schedule,
                                           const struct bb_job *job);

/* When all that a synchronization needs had ended, whether or not it had to wait for that. `link`
 * may be NULL. */
struct bb_moment bb_schedule_needed_by(const struct bb_schedule *schedule, uint32_t process,
                                       const struct bb_call *call, const struct bb_link *link);

/* Makes the host's moment wait for all that the devices have done by then. */
void bb_schedule_drain(const struct bb_schedule *schedule, struct bb_moment *host);

/* Drops what is known of single jobs that ended by `time`. */
void bb_schedule_forget(struct bb_schedule *schedule, int64_t time);

/* Whether the work is a copy that BB_CHANGE_NO_SMALL_COPIES removes. */
bool bb_work_is_small_copy(const struct bb_work *work);
