/* Sends a thread the sample signal at a moment when that can do no harm.
 *
 * A thread with no alternate signal stack takes a signal on whatever its stack pointer points to,
 * which may be a buffer on the heap; see agent/signal_stack.h. A signal can also cut a wait short.
 * So the thread is held for a moment with ptrace, and signalled only if neither applies. */
#pragma once

#include "record/task.h"

enum bb_prod {
    BB_PROD_SENT,
    BB_PROD_NOT_NOW, /* It was waiting, on another stack, or gone. */
    BB_PROD_MASKED,  /* It blocks the signal. */
    BB_PROD_REFUSED, /* By the kernel, or because it has a tracer already. */
};

/* Waits until the thread has had a core, so it should be one that is running. */
enum bb_prod bb_prod(const struct bb_task *task, struct bb_task_stack stack);
