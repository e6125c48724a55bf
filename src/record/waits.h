/* What a blocked thread waits for, by its system call. */
#pragma once

#include "record/recording.h"

struct bb_awaited {
    enum bb_cause cause;
    uint32_t peer; /* The thread on the other side, or 0 if the kernel does not name it. */
};

struct bb_awaited bb_wait_classify(struct bb_process *process, const struct bb_thread *thread,
                                   const struct bb_task_status *status, struct bb_memory *memory);
