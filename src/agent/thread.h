/* The agent's state for each thread, from its start to its end. */
#pragma once

#include "cpython/walk.h"
#include "wire/records.h"

/* One for the signal handler and one for API calls, since the first can interrupt the second. */
struct bb_walk_space {
    struct bb_py_thread thread;
    struct bb_py_stack stack;
};

/* Large, but mapped on demand, so that a thread pays only for the depth that it reaches. */
struct bb_agent_thread {
    uint32_t tid;
    int timer; /* The kernel's id, or -1. */
    uint64_t stack_top;
    uint64_t stack_size; /* A stack pointer that near the top is surely on this stack. */
    bool starts_blocked; /* Its maker believed that it blocked the sample signal. */
    void *(*start)(void *);
    void *argument;
    uint64_t callers[BB_CALLER_COUNT]; /* The hash of the stack that each number stands for. */
    struct bb_walk_space sampling, calling;
};

/* The calling thread's state, or NULL if it has none. Signal-safe. */
struct bb_agent_thread *bb_thread_self(void);

/* Samples the main thread from now on, and each thread that pthread_create() starts. */
void bb_threads_start(int64_t period_ns);

/* For a forked child: timers and the other threads were left behind in the parent. */
void bb_threads_restart_after_fork(void);

/* Tells the recorder that the calling thread is about to end, and samples it no longer. */
void bb_thread_finish(void);

/* Stops the calling thread's timer. Signal-safe. */
void bb_thread_disarm(struct bb_agent_thread *thread);

/* Signal-safe. */
struct bb_wire_clocks bb_thread_read_clocks(const struct bb_agent_thread *thread);
