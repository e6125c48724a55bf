/* Time is signed nanoseconds everywhere. Signal-safe, and usable in the agent. */
#pragma once

#include <stdint.h>
#include <time.h>

#define BB_US INT64_C(1000)
#define BB_MS INT64_C(1000000)
#define BB_SECOND INT64_C(1000000000)

static inline int64_t bb_clock_read(clockid_t clock)
{
    struct timespec now = { 0 };
    clock_gettime(clock, &now);
    return now.tv_sec * BB_SECOND + now.tv_nsec;
}

/* The clock that agent and recorder share. */
static inline int64_t bb_now(void)
{
    return bb_clock_read(CLOCK_MONOTONIC);
}

static inline struct timespec bb_timespec(int64_t ns)
{
    return (struct timespec){ .tv_sec = ns / BB_SECOND, .tv_nsec = ns % BB_SECOND };
}
