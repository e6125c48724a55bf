/* The thirteen causes: each instant of a thread has exactly one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Profiles store these numbers: add at the end, and never reorder. */
enum bb_cause {
    BB_CAUSE_PYTHON,
    BB_CAUSE_NATIVE,
    BB_CAUSE_GC,
    BB_CAUSE_GPU,
    BB_CAUSE_TRANSFER,
    BB_CAUSE_COMM,
    BB_CAUSE_DATA,
    BB_CAUSE_GIL,
    BB_CAUSE_LOCK,
    BB_CAUSE_IO,
    BB_CAUSE_CHILD,
    BB_CAUSE_SLEEP,
    BB_CAUSE_CPU_QUEUE,
    BB_CAUSE_COUNT,
};

struct bb_cause_text {
    const char *name;   /* In JSON, tables and the profile. */
    const char *phrase; /* Completes "Bound by ...". */
};

extern const struct bb_cause_text bb_cause_texts[BB_CAUSE_COUNT];

/* Whether a thread with this cause is getting anything done, or would if it could. */
bool bb_cause_is_work(enum bb_cause cause);

/* Whether it is on a core for the program's own sake. A loader or a spinning wait may be too. */
static inline bool bb_cause_is_running(enum bb_cause cause)
{
    return cause == BB_CAUSE_PYTHON || cause == BB_CAUSE_NATIVE || cause == BB_CAUSE_GC;
}

/* Time, split by cause. */
struct bb_causes {
    int64_t ns[BB_CAUSE_COUNT];
};

int64_t bb_causes_sum(const struct bb_causes *causes);
int64_t bb_causes_work_ns(const struct bb_causes *causes); /* The part of that which is work. */

/* Fills `order` with every cause, the largest first. */
void bb_causes_rank(const struct bb_causes *causes, enum bb_cause order[BB_CAUSE_COUNT]);
enum bb_cause bb_causes_largest(const struct bb_causes *causes); /* The first of that order. */
