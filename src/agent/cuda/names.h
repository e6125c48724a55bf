/* Sends each name of a kernel or an API function once, and numbers it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The id of a name that the recorder has by now, or 0 if the ring had no room for it. The id
 * depends on the text alone, since CUPTI reuses a name's address once its module is unloaded.
 * Thread-safe, and never waits. */
uint64_t bb_cuda_name(const char *text, size_t length);

/* For a new recording, whose recorder knows no name yet. */
void bb_cuda_names_forget(void);
