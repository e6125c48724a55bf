/* Hands PyTorch's operators and backward pass to the sessions that watch it. */
#pragma once

#include <stdbool.h>

/* Our callbacks are in PyTorch only while something holds them. False, with nothing to release, if
 * PyTorch is not loaded or its build is unknown. Thread-safe; call with no lock held. */
bool bb_pytorch_hold(void);
void bb_pytorch_release(void);
