/* When work runs. Each piece gets its times as it is submitted, from the ends of all that it must
 * follow, so the device is asynchronous without taking a core. */
#include "driver.h"

#include <pthread.h>

#define LAUNCH_LATENCY (5 * BB_US)

/* How many of a device's latest kernels can crowd the next. */
#define RECENT_KERNELS 64

enum engine {
    TO_DEVICE,
    TO_HOST,
    WITHIN_DEVICE,
    SERIAL_KERNELS,
    NO_ENGINE,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int64_t engine_idle_at[SIM_MAX_DEVICES][NO_ENGINE], all_idle_at;
static _Atomic bool kernels_are_serial;
static _Atomic uint64_t sync_count;

void sim_serialize_kernels(bool on)
{
    kernels_are_serial = on;
}

/* What the work must have to itself. */
static enum engine engine_of(const struct sim_work *work)
{
    if (work->kind == SIM_KERNEL && kernels_are_serial)
        return SERIAL_KERNELS;
    if (work->kind != SIM_COPY)
        return NO_ENGINE;
    if (work->source != CUPTI_ACTIVITY_MEMORY_KIND_DEVICE)
        return TO_DEVICE;
    return work->destination == CUPTI_ACTIVITY_MEMORY_KIND_DEVICE ? WITHIN_DEVICE : TO_HOST;
}

/* The legacy default stream follows all blocking streams, and they follow it. */
static int64_t ready_at(CUstream stream)
{
    CUcontext context = stream->context;
    if (stream == context->legacy)
        return context->blocking_idle_at;
    return stream->is_blocking ? BB_MAX(stream->idle_at, context->legacy->idle_at)
                               : stream->idle_at;
}

static void occupy(CUstream stream, int64_t until)
{
    CUcontext context = stream->context;
    stream->idle_at = until;
    if (stream->is_blocking)
        context->blocking_idle_at = BB_MAX(context->blocking_idle_at, until);
    context->idle_at = BB_MAX(context->idle_at, until);
    all_idle_at = BB_MAX(all_idle_at, until);
}

/* A kernel's end is fixed when it is submitted, so only the later of two is slowed by the other. */
static void slow_down(CUcontext context, struct sim_work *kernel)
{
    static struct {
        size_t count;
        struct interval {
            int64_t start, end;
        } kernels[RECENT_KERNELS];
    } devices[SIM_MAX_DEVICES];
    __auto_type recent = &devices[context->device];
    int64_t percent = 100;
    for (size_t i = 0; context->crowding_percent && i < RECENT_KERNELS; i++)
        if (recent->kernels[i].start <= kernel->start && kernel->start < recent->kernels[i].end)
            percent += context->crowding_percent;
    kernel->duration = kernel->duration * percent / context->clock_percent;
    recent->kernels[recent->count++ % RECENT_KERNELS] =
        (struct interval){ kernel->start, kernel->start + kernel->duration };
}

void sim_schedule(CUstream stream, struct sim_work *work)
{
    pthread_mutex_lock(&lock);
    for (int64_t room_at;
         (room_at = stream->ends[stream->submitted % SIM_QUEUE_DEPTH]) > bb_now();) {
        pthread_mutex_unlock(&lock);
        sim_wait_until(room_at, false);
        pthread_mutex_lock(&lock);
    }
    int64_t earliest = bb_now() + LAUNCH_LATENCY;
    work->start = BB_MAX(earliest, ready_at(stream));
    if (work->kind == SIM_KERNEL)
        slow_down(stream->context, work);
    enum engine engine = engine_of(work);
    if (engine != NO_ENGINE) {
        int64_t *idle_at = &engine_idle_at[stream->context->device][engine];
        work->start = BB_MAX(work->start, *idle_at);
        *idle_at = work->start + work->duration;
    }
    work->end = work->start + work->duration;
    stream->ends[stream->submitted++ % SIM_QUEUE_DEPTH] = work->end;
    occupy(stream, work->end);
    pthread_mutex_unlock(&lock);
}

int64_t sim_order_after(CUstream stream, int64_t time)
{
    pthread_mutex_lock(&lock);
    time = BB_MAX(time, ready_at(stream));
    occupy(stream, time);
    pthread_mutex_unlock(&lock);
    return time;
}

int64_t sim_stream_idle_at(CUstream stream)
{
    pthread_mutex_lock(&lock);
    int64_t time = stream == stream->context->legacy ? ready_at(stream) : stream->idle_at;
    pthread_mutex_unlock(&lock);
    return time;
}

int64_t sim_context_idle_at(CUcontext context)
{
    pthread_mutex_lock(&lock);
    int64_t time = context->idle_at;
    pthread_mutex_unlock(&lock);
    return time;
}

void sim_wait_until(int64_t time, bool sleeps)
{
    struct timespec until = bb_timespec(time);
    while (bb_now() < time)
        if (sleeps)
            clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

void sim_synchronize(int64_t time, bool sleeps)
{
    sync_count++;
    sim_wait_until(time, sleeps);
}

void sim_synchronize_all(void)
{
    pthread_mutex_lock(&lock);
    int64_t time = all_idle_at;
    pthread_mutex_unlock(&lock);
    sim_synchronize(time, false);
}

uint64_t gpusim_sync_count(void)
{
    return sync_count;
}
