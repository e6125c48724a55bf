/* Lays a thread's exactly timed API calls over its sampled segments. */
#pragma once

#include "reduce/jobs.h"

/* Makes the track's spans, up to `horizon`. A call that waited takes the causes of what the device
 * was running meanwhile. */
void bb_spans_build(struct bb_track *track, const struct bb_jobs *jobs, int64_t horizon);
