#include "agent/cuda/timebase.h"

#include "agent/cuda/library.h"
#include "base/clock.h"

#include <pthread.h>
#include <stdlib.h>

enum { ATTEMPTS = 3 };

/* Smaller changes are ignored, or work that ran back to back could be made to overlap. */
#define JITTER BB_US

/* CUPTI maps a device's clock onto the host's only roughly. */
#define DEVICE_CLOCK_ERROR BB_MS

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct bb_cuda_timebase known;

struct reading {
    int64_t time, offset, error;
};

/* The best of a few, since any one may be interrupted. */
static struct reading read_clocks(void)
{
    struct reading best = { .error = INT64_MAX };
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        uint64_t theirs;
        int64_t before = bb_now();
        CUptiResult result = bb_cupti.GetTimestamp(&theirs);
        int64_t after = bb_now(), error = (after - before) / 2;
        if (result == CUPTI_SUCCESS && error < best.error)
            best = (struct reading){ after, before + error - (int64_t)theirs, error };
    }
    return best;
}

struct bb_cuda_timebase bb_cuda_timebase_measure(void)
{
    struct reading reading = read_clocks();
    pthread_mutex_lock(&lock);
    if (reading.time > known.measured) {
        if (!known.measured) {
            known.offset = known.earlier_offset = reading.offset;
        } else if (llabs(reading.offset - known.offset) > reading.error + JITTER) {
            known.earlier_offset = known.offset;
            known.offset = reading.offset;
            known.step_after = known.measured;
            known.step_before = reading.time;
        }
        known.measured = reading.time;
    }
    struct bb_cuda_timebase copy = known;
    pthread_mutex_unlock(&lock);
    return copy;
}

int64_t bb_cuda_timebase_convert(const struct bb_cuda_timebase *base, uint64_t timestamp)
{
    int64_t time = (int64_t)timestamp + base->offset;
    int64_t earlier = (int64_t)timestamp + base->earlier_offset;
    bool fits = time >= base->step_after && time <= base->measured + DEVICE_CLOCK_ERROR;
    return !fits && earlier <= base->step_before ? earlier : time;
}
