/* Reading a mapped file past its end raises SIGBUS, and anyone may shorten a binary while we have
 * it mapped: `cp` does. A guarded mapping reads as zeros there instead. For one thread only. */
#pragma once

#include <stddef.h>

/* Installs a handler, which leaves every other SIGBUS to the one before it. */
void bb_truncation_guard(const void *mapping, size_t size);

/* Does nothing if the mapping is not guarded. */
void bb_truncation_forget(const void *mapping);
