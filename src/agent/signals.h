/* Shares the sample signal with the program, which sees it as if it had it to itself. Where
 * the agent was not preloaded, that holds only for a handler that was there first. */
#pragma once

#include "wire/channel.h"

#include <signal.h>
#include <stdbool.h>
#include <ucontext.h>

/* From now on, calls `on_sample` for each signal of our timers, with all signals blocked. */
bool bb_signals_install(void (*on_sample)(ucontext_t *context));

/* False once the program has replaced that handler, behind our back. */
bool bb_signals_are_ours(void);

/* Removes the handler, if that is safe while some of our signals are still pending. */
void bb_signals_release(void);

/* Whether the calling thread believes that it blocks the signal. */
bool bb_signals_seem_blocked(void);

/* Unblocks the signal in the calling thread. To the program it still seems blocked if it was, or
 * if `seems_blocked` says so. */
void bb_signals_admit_samples(bool seems_blocked);
