/* Writes how far each device was throttled while it ran the program's work. */
#pragma once

#include "record/recording.h"

/* Begins to read the clocks of the device with this id, unless it already does. */
void bb_throttling_watch(struct bb_recording *recording, uint32_t device, const char *uuid);

/* Call it often: it takes the latest readings, and keeps them for the work that is to come. */
void bb_throttling_collect(struct bb_recording *recording);

/* Writes the readings that were taken while this work ran. */
void bb_throttling_add_work(struct bb_recording *recording, const struct bb_work *work);

/* Accepts NULL. Never waits for NVML. */
void bb_throttling_destroy(struct bb_throttling *throttling);
