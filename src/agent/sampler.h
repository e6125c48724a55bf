/* Takes one sample of the interrupted thread. */
#pragma once

#include <ucontext.h>

/* Signal-safe: no lock, no allocation, no dynamic thread-local storage. A full ring loses the
 * sample, since waiting would stall the program. Changes errno. */
void bb_sampler_take(ucontext_t *context);
