/* Burns CPU time in the function that it is written in. */
#pragma once

#include <time.h>

/* A thread's clock takes a system call to read, so a round between readings is long. */
#define SPIN(milliseconds)                                                                         \
    for (long until = cpu_milliseconds() + (milliseconds); cpu_milliseconds() < until;)            \
        for (volatile int turn = 0; turn < 200000; turn = turn + 1)

static long cpu_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}
