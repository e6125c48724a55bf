/* The one thread that reads memory, CPU and GPU for all sessions. It lives only while one of them
 * wants samples, takes no signal, and is never waited for. */
#pragma once

#include <stdbool.h>

/* After a session has been added or taken out. False if the thread is needed and cannot start. */
bool bb_sampler_review(bool is_needed);

void bb_sampler_restart_after_fork(void);
