/* Counts what each device did, and why it did nothing in between. */
#pragma once

#include "reduce/line.h"

struct bb_devices {
    struct bb_map known; /* Those that have run anything. */
};

void bb_devices_init(struct bb_devices *devices);
void bb_devices_deinit(struct bb_devices *devices);

/* Counts the jobs that start before `jobs_before`, and the idle time in the stretch. `line` is what
 * `request` gave. */
void bb_devices_settle(struct bb_devices *devices, struct bb_jobs *jobs, int64_t jobs_before,
                       const struct bb_line_request *request, const bb_line *line);
