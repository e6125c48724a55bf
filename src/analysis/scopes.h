/* Time by operator, annotated range and layer. */
#pragma once

#include "analysis/work.h"

struct bb_scope_total {
    char *name;       /* A layer's is its path. */
    const char *type; /* A layer's class, or NULL. It belongs to the profile. */
    int64_t calls, host_ns;
    /* An operator has what it is the innermost operator of; the others all that is inside them. */
    struct bb_work_sum device, api;
    bb_id operation; /* The kernel, copy or fill that took most of that, or 0. */
    double flops;    /* NAN if they were not counted. */
};

typedef BB_VEC(struct bb_scope_total) bb_scope_totals;

/* By device time, and then by host time. The caller owns them until bb_scope_totals_free(). */
bb_scope_totals bb_scope_totals_find(const struct bb_profile *profile, enum bb_scope_kind kind);
void bb_scope_totals_free(bb_scope_totals *totals);
