/* Reads the machine's GPUs through NVML. That can take seconds or hang, so only the sampling thread
 * may call it, and with no lock held. */
#pragma once

#include <stddef.h>

#define BB_MOST_GPUS 16

/* Of the whole device, whoever uses it. Each may be NAN. */
enum bb_gpu_quantity {
    BB_GPU_BUSY,        /* A share of the time. */
    BB_GPU_MEMORY,      /* The share that is allocated. */
    BB_GPU_TEMPERATURE, /* °C */
    BB_GPU_POWER,       /* W */
    BB_GPU_QUANTITY_COUNT,
};

struct bb_gpu_readings {
    size_t count;
    double of[BB_MOST_GPUS][BB_GPU_QUANTITY_COUNT];
};

/* There are none without NVML, or until the program has loaded CUDA's driver. Thread-safe. */
void bb_gpus_read(struct bb_gpu_readings *out);
