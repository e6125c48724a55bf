/* The readers of foreign formats.
 *
 * Each gets an input at its first piece, and fills the trace. A file that is well formed but holds
 * nothing known leaves the trace empty, which is no failure. An error names the file and position.
 */
#pragma once

#include "import/input.h"
#include "import/trace.h"

BB_MUST_CHECK bool bb_pytorch_read(struct bb_input *input, struct bb_trace *trace,
                                   struct bb_error *err);

BB_MUST_CHECK bool bb_nsight_read(struct bb_input *input, struct bb_trace *trace,
                                  struct bb_error *err);
