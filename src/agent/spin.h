/* A lock for brief stretches. Unlike a mutex, a forked child may simply clear it. */
#pragma once

#include <sched.h>
#include <stdatomic.h>

/* atomic_flag_clear() unlocks. Not for signal handlers, which may only try the flag once. */
static inline void bb_spin_lock(atomic_flag *flag)
{
    while (atomic_flag_test_and_set(flag))
        sched_yield();
}
