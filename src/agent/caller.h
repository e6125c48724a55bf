/* Tells the recorder from where a thread calls an API such as CUDA's. */
#pragma once

#include <stdint.h>

/* The calling thread's kernel id, without a system call after the first. */
uint32_t bb_caller_tid(void);

/* The number of the calling thread's stack, sent first if it is new: its Python frames or, in a
 * process without Python, its native ones. BB_CALLER_NONE if there is no stack or no room for it.
 * Never waits. Not for signal handlers. */
uint16_t bb_caller_identify(void);
