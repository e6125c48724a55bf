/* Times PyTorch's operators and `record_function` ranges, through its RecordFunction callbacks.
 * Those see every thread, and leave compiled code and fast paths as they are. Not thread-safe. */
#pragma once

#include <stdbool.h>

/* PyTorch must be loaded. False, with nothing changed, if it is not as this code expects. */
bool bb_operators_watch(void);

void bb_operators_unwatch(void);
