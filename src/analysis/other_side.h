/* Who was waited for, and where they spent that time. */
#pragma once

#include "analysis/analysis.h"

struct bb_other_side {
    int64_t ns;          /* Of the waits that it explains; 0 if there are none. */
    bb_id waiting_frame; /* Where most of the waiting was done. */
    bb_id thread;        /* Who was waited for most. */
    bb_id frame;         /* Where the other side spent most of the time, */
    double share;        /* how much of it, */
    enum bb_cause cause; /* and on what. */
    int processes;       /* The most processes on the other side that were alive at once. */
};

/* For `lock` and `child`, of the user's line that waited most. Else of all waits of that cause. */
struct bb_other_side bb_other_side_find(const struct bb_analysis *analysis, enum bb_cause cause);
