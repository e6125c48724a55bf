/* What the reduce stage takes in. Times are nanoseconds since the recording began; stacks and
 * operations are the catalog's ids. */
#pragma once

#include "base/cause.h"
#include "base/gpu.h"
#include "profile/schema.h"

#include <stdbool.h>
#include <stdint.h>

/* A stretch of one thread's time with one stack and one cause. */
struct bb_segment {
    int64_t start, end;
    uint32_t stack;
    uint32_t peer; /* The thread that it waits for, where that is known. */
    enum bb_cause cause;
    bool is_blocked;
};

/* The end of a call that has not returned yet. */
#define BB_STILL_OPEN INT64_MAX

/* A call of the GPU's API. One thread's calls do not overlap. */
struct bb_call {
    int64_t start, end;
    uint32_t stack;
    uint32_t operation;
    uint32_t correlation;
    enum bb_call_kind kind;
    bool has_queued; /* Work is to come for it. */
};

/* A kernel, copy or fill, as the device ran it. */
struct bb_work {
    int64_t start, end;
    int64_t bytes;
    uint32_t process, correlation;
    uint32_t device, stream;
    uint32_t operation, geometry;
    enum bb_operation_kind kind;
    bool is_pageable; /* The host stages such a copy itself, and so waits for most of it. */
};
