/* Samples threads whose start the agent did not see, in a recording that began late.
 *
 * Only a thread itself can set up its state, signal stack and timer. It does so at its first API
 * call, or at the signal that the recorder sends once it finds the thread running. */
#pragma once

#include "agent/thread.h"

#include <ucontext.h>

/* These three are not thread-safe. The signal's handler must be installed. */

/* Samples the calling thread, and from now on any that asks for its state. */
void bb_adoption_start(int64_t period_ns);

/* Deletes their timers. */
void bb_adoption_stop(void);

/* For a forked child. False if its parent never recorded late, which leaves all to thread.h. */
bool bb_adoption_restart_after_fork(void);

/* The calling thread's state, or NULL if it has none; in a late recording, it is made if need be.
 * Changes errno. Given a handler's context, it is signal-safe and never waits. */
struct bb_agent_thread *bb_adoption_self(uint64_t stack_pointer, ucontext_t *interrupted);

/* For when the recorder is gone: deletes the timers, unless that means waiting. Signal-safe;
 * changes errno. */
void bb_adoption_abandon(void);
