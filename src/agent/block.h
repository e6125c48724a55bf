/* Recordings that a program starts and stops itself, one at a time, for python/boundby/_agent.py.
 *
 * The agent may have been loaded by dlopen(), and then stands in front of no function. Each
 * recording takes the steps in this order, and the caller keeps two from overlapping. The last
 * two must follow the first, and do no harm if it failed. */
#pragma once

#include "base/macros.h"

#include <stdbool.h>

/* Whether a recorder is listening to this process, whoever started it. */
BB_EXPORT bool boundby_is_recording(void);

/* That recorder's profile, or NULL if it has not named one yet. Valid until the next recording. */
BB_EXPORT const char *boundby_profile_path(void);

/* Connects to the recorder of `boundby record`. False if it cannot be reached. */
BB_EXPORT bool boundby_block_connect(const char *invitation);

/* Starts sampling, and joins CUDA if that has started. The wall time starts now, and the critical
 * path on the calling thread. */
BB_EXPORT void boundby_block_begin(void);

/* Stops sampling and tracing. Waits, for a few seconds at most, for device work that was traced. */
BB_EXPORT void boundby_block_end(void);

/* Once the recorder has finished, or been given up: frees the shared memory and the signal. */
BB_EXPORT void boundby_block_disconnect(void);
