/* Lets a guest in another's program survive running out of memory. */
#pragma once

#include "base/macros.h"

#include <stdbool.h>

/* Calls work(context). If an allocation of alloc.h fails in it, returns false at once instead of
 * exiting. No cleanup runs then, so `work` leaks what only it knew of, and may take no lock. Maps
 * and vectors stay readable and can be freed, but one that failed to grow may not grow again. */
BB_MUST_CHECK bool bb_rescue(void (*work)(void *context), void *context);
