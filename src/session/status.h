/* The message of each thread's latest failure. */
#pragma once

#include "base/macros.h"
#include "boundby.h"

/* Sets the message, and returns `status`. Does not allocate. */
BB_PRINTF(2) enum boundby_status bb_refuse(enum boundby_status status, const char *format, ...);

enum boundby_status bb_refuse_for_memory(void);
