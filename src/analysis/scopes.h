/* Time by operator and by annotated range. */
#pragma once

#include "analysis/work.h"

struct bb_scope_total {
    const char *name; /* It belongs to the profile. */
    int64_t calls, host_ns;
    /* An operator has what it is the innermost operator of; a range all that is inside them. */
    struct bb_work_sum device, api;
    bb_id operation; /* The kernel, copy or fill that took most of that, or 0. */
    double flops;    /* NAN if they were not counted. */
};

typedef BB_VEC(struct bb_scope_total) bb_scope_totals;

/* By device time, and then by host time. The caller frees them. */
bb_scope_totals bb_scope_totals_find(const struct bb_profile *profile, enum bb_scope_kind kind);
