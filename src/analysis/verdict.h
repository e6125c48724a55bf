/* The critical path's causes, and the largest of them. */
#pragma once

#include "analysis/sites.h"
#include "analysis/tally.h"

/* A place on the critical path, with one of its causes. */
struct bb_hotspot {
    bb_id frame;
    enum bb_cause cause;
    int64_t ns;
};

struct bb_verdict {
    struct bb_causes whole; /* These sum to the wall time. */
    struct bb_causes startup;
    bb_id startup_frame; /* The user's line that took most of start-up, or 0. */

    /* The part that is judged: without start-up, unless that is negligible or nearly all. */
    bool sets_startup_aside;
    struct bb_causes causes;
    int64_t ns; /* 0 if nothing was recorded, and then there is no verdict. */
    enum bb_cause cause;
    BB_VEC(struct bb_hotspot) hotspots; /* The largest first. */
};

void bb_verdict_init(struct bb_verdict *verdict, const struct bb_profile *profile,
                     const struct bb_site_facts *sites);
void bb_verdict_deinit(struct bb_verdict *verdict);

/* Whether a row of the critical path lies in the part that is judged. */
bool bb_verdict_covers(const struct bb_verdict *verdict, const struct bb_site_facts *sites,
                       const struct bb_time_row *row);

/* The largest of that cause, or NULL. One that has a place is preferred if it comes close. */
const struct bb_hotspot *bb_verdict_hotspot(const struct bb_verdict *verdict, enum bb_cause cause);
