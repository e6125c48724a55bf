/* The critical path, and the other side of each wait. */
#pragma once

#include "reduce/totals.h"

/* Adds the current stretch's path, which starts on `root`, to the totals. It is traced back from
 * `horizon`, up to which the tracks must have their spans. */
void bb_path_settle(struct bb_totals *totals, const struct bb_catalog *catalog,
                    const bb_track_list *tracks, struct bb_track *root, const struct bb_jobs *jobs,
                    int64_t horizon);
