/* Converts CUPTI's times to bb_now()'s.
 *
 * CUPTI keeps the wall clock. It can be given another, but from 12.6 Update 2 until 13.1 kernels
 * may then get no times at all. */
#pragma once

#include <stdint.h>

struct bb_cuda_timebase {
    int64_t offset;                  /* Added to one of CUPTI's times. */
    int64_t measured;                /* When it was last seen to hold. */
    int64_t earlier_offset;          /* What held before the wall clock was last set. */
    int64_t step_after, step_before; /* It was set between these times. */
};

/* Compares the clocks, and returns what is now known. Thread-safe; takes a lock briefly. */
struct bb_cuda_timebase bb_cuda_timebase_measure(void);

/* For a time before `base` was measured. */
int64_t bb_cuda_timebase_convert(const struct bb_cuda_timebase *base, uint64_t timestamp);
