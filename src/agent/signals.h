/* Shares the sample signal with the program, which sees it as if it had it to itself.
 *
 * SIGURG is ignored by default, so a program that resets its handlers, or an exec with a sample
 * pending, comes to no harm; any real-time signal would kill it. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <ucontext.h>

#define BB_SAMPLE_SIGNAL SIGURG

/* The value that our timers carry, which tells their signals from the program's. */
#define BB_SAMPLE_MARK 0x62646279

/* From now on, calls `on_sample` for each signal of our timers, with all signals blocked. */
bool bb_signals_install(void (*on_sample)(const ucontext_t *context));

/* Whether the calling thread believes that it blocks the signal. */
bool bb_signals_seem_blocked(void);

/* Unblocks the signal in the calling thread. To the program it still seems blocked if it was, or
 * if `seems_blocked` says so. */
void bb_signals_admit_samples(bool seems_blocked);
