/* Notes with details filled in. */
#pragma once

#include "base/macros.h"

/* As bb_link_note(), cut short if it is very long. Not signal-safe. */
BB_PRINTF(1) void bb_cuda_note(const char *format, ...);
