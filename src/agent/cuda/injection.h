/* Starts and stops the tracing of CUDA in a recording that the program makes of itself. Call these
 * in turn, from outside any CUDA call. */
#pragma once

#include <stdint.h>

/* Starts tracing if CUDA has started; else its start will. A failure leaves a note. */
void bb_cuda_join(void);

/* Reports what is outstanding, as bb_cuda_flusher_stop() does, and gives CUPTI up. */
int64_t bb_cuda_leave(void);
