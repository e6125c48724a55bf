#include "record/nvml.h"

#include "base/alloc.h"
#include "base/clock.h"

#include <dlfcn.h>
#include <nvml.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#define PERIOD (200 * BB_MS)

#define THROTTLING                                                                                 \
    (nvmlClocksEventReasonSwPowerCap | nvmlClocksEventReasonSwThermalSlowdown |                    \
     nvmlClocksThrottleReasonHwSlowdown | nvmlClocksThrottleReasonHwThermalSlowdown |              \
     nvmlClocksThrottleReasonHwPowerBrakeSlowdown)

enum {
    MOST_DEVICES = 64,
    QUEUE_SIZE = 1024,
};

struct library {
    __typeof__(&nvmlInit_v2) init;
    __typeof__(&nvmlDeviceGetHandleByUUID) find;
    __typeof__(&nvmlDeviceGetClockInfo) clock, max_clock;
    __typeof__(&nvmlDeviceGetCurrentClocksEventReasons) reasons;
};

struct device {
    uint32_t id;
    char uuid[NVML_DEVICE_UUID_V2_BUFFER_SIZE];
    /* The thread's alone. */
    bool was_sought;
    nvmlDevice_t handle; /* NULL unless it was found. */
    unsigned max_mhz;
};

/* Each count is raised by one side only, once the entry that it publishes is written. */
struct bb_nvml {
    _Atomic int owners;
    _Atomic size_t device_count, put, taken;
    struct device devices[MOST_DEVICES];
    struct bb_clock_reading queue[QUEUE_SIZE];
};

static bool load(struct library *library)
{
    void *file = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    if (!file)
        return false;
    *library = (struct library){
        .init = dlsym(file, "nvmlInit_v2"),
        .find = dlsym(file, "nvmlDeviceGetHandleByUUID"),
        .clock = dlsym(file, "nvmlDeviceGetClockInfo"),
        .max_clock = dlsym(file, "nvmlDeviceGetMaxClockInfo"),
        .reasons = dlsym(file, "nvmlDeviceGetCurrentClocksEventReasons"),
    };
    if (!library->reasons) /* Its name in older drivers. */
        library->reasons = dlsym(file, "nvmlDeviceGetCurrentClocksThrottleReasons");
    return library->init && library->find && library->clock && library->max_clock &&
           library->reasons && library->init() == NVML_SUCCESS;
}

static void seek(const struct library *library, struct device *device)
{
    device->was_sought = true;
    if (library->find(device->uuid, &device->handle) != NVML_SUCCESS ||
        library->max_clock(device->handle, NVML_CLOCK_SM, &device->max_mhz) != NVML_SUCCESS)
        device->handle = NULL;
}

static void read_clock(struct bb_nvml *nvml, const struct library *library, struct device *device)
{
    if (!device->was_sought)
        seek(library, device);
    unsigned mhz;
    unsigned long long reasons;
    size_t put = atomic_load(&nvml->put);
    if (!device->handle || put - atomic_load(&nvml->taken) == QUEUE_SIZE ||
        library->reasons(device->handle, &reasons) != NVML_SUCCESS ||
        library->clock(device->handle, NVML_CLOCK_SM, &mhz) != NVML_SUCCESS)
        return;
    nvml->queue[put % QUEUE_SIZE] =
        (struct bb_clock_reading){ bb_now(),        device->id, mhz,
                                   device->max_mhz, reasons,    (reasons & THROTTLING) != 0 };
    atomic_store(&nvml->put, put + 1);
}

void bb_nvml_stop(struct bb_nvml *nvml)
{
    if (nvml && atomic_fetch_sub(&nvml->owners, 1) == 1)
        free(nvml);
}

static void *read_regularly(void *argument)
{
    struct bb_nvml *nvml = argument;
    struct library library;
    struct timespec period = bb_timespec(PERIOD);
    for (bool works = load(&library); works && atomic_load(&nvml->owners) > 1;) {
        for (size_t i = 0; i < atomic_load(&nvml->device_count); i++)
            read_clock(nvml, &library, &nvml->devices[i]);
        nanosleep(&period, NULL);
    }
    bb_nvml_stop(nvml);
    return NULL;
}

struct bb_nvml *bb_nvml_start(void)
{
    struct bb_nvml *nvml = bb_alloc(1, sizeof *nvml);
    atomic_init(&nvml->owners, 2);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    bool has_started = pthread_create(&thread, NULL, read_regularly, nvml) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!has_started) {
        free(nvml);
        return NULL;
    }
    pthread_detach(thread);
    return nvml;
}

void bb_nvml_watch(struct bb_nvml *nvml, uint32_t device, const char *uuid)
{
    size_t count = atomic_load(&nvml->device_count);
    if (count == MOST_DEVICES)
        return;
    nvml->devices[count].id = device;
    snprintf(nvml->devices[count].uuid, sizeof nvml->devices[count].uuid, "%s", uuid);
    atomic_store(&nvml->device_count, count + 1);
}

bool bb_nvml_take(struct bb_nvml *nvml, struct bb_clock_reading *out)
{
    size_t taken = atomic_load(&nvml->taken);
    if (taken == atomic_load(&nvml->put))
        return false;
    *out = nvml->queue[taken % QUEUE_SIZE];
    atomic_store(&nvml->taken, taken + 1);
    return true;
}
