#include "session/gpus.h"

#include "base/macros.h"

#include <dlfcn.h>
#include <math.h>
#include <nvml.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

static struct {
    __typeof__(&nvmlInit_v2) init;
    __typeof__(&nvmlDeviceGetCount_v2) count;
    __typeof__(&nvmlDeviceGetHandleByIndex_v2) find;
    __typeof__(&nvmlDeviceGetUtilizationRates) rates;
    __typeof__(&nvmlDeviceGetMemoryInfo) memory;
    __typeof__(&nvmlDeviceGetPowerUsage) power;
    nvmlReturn_t (*temperature)(nvmlDevice_t, nvmlTemperatureSensors_t, unsigned *);
    _Atomic bool works;
} nvml;

static void load(void)
{
    void *file = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    if (!file)
        return;
    nvml.init = dlsym(file, "nvmlInit_v2");
    nvml.count = dlsym(file, "nvmlDeviceGetCount_v2");
    nvml.find = dlsym(file, "nvmlDeviceGetHandleByIndex_v2");
    nvml.rates = dlsym(file, "nvmlDeviceGetUtilizationRates");
    nvml.memory = dlsym(file, "nvmlDeviceGetMemoryInfo");
    nvml.power = dlsym(file, "nvmlDeviceGetPowerUsage");
    nvml.temperature = dlsym(file, "nvmlDeviceGetTemperature");
    nvml.works = nvml.init && nvml.count && nvml.find && nvml.rates && nvml.init() == NVML_SUCCESS;
}

static void read_device(unsigned index, double out[BB_GPU_QUANTITY_COUNT])
{
    nvmlDevice_t device;
    nvmlUtilization_t rates;
    nvmlMemory_t memory;
    unsigned value;
    for (int quantity = 0; quantity < BB_GPU_QUANTITY_COUNT; quantity++)
        out[quantity] = NAN;
    if (nvml.find(index, &device) != NVML_SUCCESS)
        return;
    if (nvml.rates(device, &rates) == NVML_SUCCESS)
        out[BB_GPU_BUSY] = rates.gpu / 100.0;
    if (nvml.memory && nvml.memory(device, &memory) == NVML_SUCCESS && memory.total)
        out[BB_GPU_MEMORY] = (double)memory.used / (double)memory.total;
    if (nvml.temperature && nvml.temperature(device, NVML_TEMPERATURE_GPU, &value) == NVML_SUCCESS)
        out[BB_GPU_TEMPERATURE] = value;
    if (nvml.power && nvml.power(device, &value) == NVML_SUCCESS)
        out[BB_GPU_POWER] = value / 1000.0;
}

void bb_gpus_read(struct bb_gpu_readings *out)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static _Atomic bool has_driver;
    out->count = 0;
    if (!has_driver && !dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD))
        return;
    has_driver = true;
    pthread_once(&once, load);
    unsigned count;
    if (!nvml.works || nvml.count(&count) != NVML_SUCCESS)
        return;
    out->count = BB_MIN(count, BB_MOST_GPUS);
    for (unsigned index = 0; index < out->count; index++)
        read_device(index, out->of[index]);
}
