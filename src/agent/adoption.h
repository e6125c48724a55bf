/* Samples threads whose start the agent did not see, in a recording that began late.
 *
 * Any thread can give another a timer, but only a thread itself can set up its state. It does so at
 * its first signal or API call. The recorder finds the threads that start later. */
#pragma once

#include "agent/thread.h"

/* These three are not thread-safe. The signal's handler must be installed. */

/* Gives each thread of the process a timer. */
void bb_adoption_start(int64_t period_ns);

/* Deletes all those timers. */
void bb_adoption_stop(void);

/* For a forked child. False if its parent never recorded late, which leaves all to thread.h. */
bool bb_adoption_restart_after_fork(void);

/* The calling thread's state, or NULL if it has none; in a late recording, it is made if need be.
 * Changes errno. Signal-safe with `in_handler`, and then never waits. */
struct bb_agent_thread *bb_adoption_self(uint64_t stack_pointer, bool in_handler);

/* Gives timers to the threads that the recorder has found, or deletes all timers if the recorder is
 * gone. Signal-safe; changes errno. */
void bb_adoption_keep_up(void);
