/* Only the process itself can make a timer, so a new thread is named in the shared memory, and the
 * next thread that takes a sample makes one for it. If all that have timers are waiting, there is
 * no such sample, and the new thread is sent one signal. That could cut a wait short, so it goes
 * only to a thread that has been computing for a while with no wait at all. */
#include "record/newcomers.h"

#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define UNBROKEN_RUN (3 * BB_MS)

/* A signal can be lost, but if they all are, then the program has taken over the handler. */
#define MOST_SIGNALS 3

/* A thread starts with all signals blocked, for a moment. */
#define NOTEWORTHY_RUN (100 * BB_MS)

static struct bb_late_start *late_start_of(const struct bb_process *process)
{
    struct bb_channel_header *header = process->image.channel.header;
    return header && header->late.is_on && !header->late.ended ? &header->late : NULL;
}

bool bb_newcomers_may_exist(const struct bb_process *process)
{
    if (!late_start_of(process))
        return false;
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", process->pid);
    size_t listed = 0;
    bb_each(thread, &process->threads)
        listed += !(*thread)->is_gone;
    struct stat tasks;
    return stat(path, &tasks) == 0 && tasks.st_nlink != listed + 2; /* With . and .. */
}

static void identify(const struct bb_late_start *late, struct bb_thread *thread)
{
    uint64_t list = 0;
    size_t size;
    if (thread->python.pthread || !late->robust_list_offset ||
        syscall(SYS_get_robust_list, thread->task.tid, &list, &size) != 0 || !list)
        return;
    /* libc keeps a thread's descriptor just above its stack. The first thread's is elsewhere, which
     * leaves its top unknown. */
    thread->stack_top = thread->python.pthread = list - late->robust_list_offset;
}

static void offer(struct bb_late_start *late, struct bb_thread *thread)
{
    for (size_t i = 0; i < BB_COUNT(late->newcomers) && !thread->newcomer.slot; i++)
        if (atomic_compare_exchange_strong(&late->newcomers[i], &(int32_t){ 0 }, thread->task.tid))
            thread->newcomer.slot = 1 + i;
    late->has_newcomers = true;
}

static void send_signal(const struct bb_task *task)
{
    siginfo_t info = { .si_signo = BB_SAMPLE_SIGNAL, .si_code = SI_QUEUE };
    info.si_value.sival_int = BB_SAMPLE_MARK;
    syscall(SYS_rt_tgsigqueueinfo, task->pid, task->tid, BB_SAMPLE_SIGNAL, &info);
}

void bb_newcomer_prompt(const struct bb_process *process, struct bb_thread *thread,
                        bool is_runnable)
{
    struct bb_late_start *late = late_start_of(process);
    struct bb_newcomer *newcomer = &thread->newcomer;
    if (!late || thread->is_sampled || newcomer->signals == MOST_SIGNALS)
        return;
    identify(late, thread);
    if (!newcomer->slot)
        offer(late, thread);
    struct bb_task_habits habits;
    if (!is_runnable || !newcomer->slot || !bb_task_read_habits(&thread->task, &habits))
        return;
    if (!newcomer->cpu_ns || habits.waits != newcomer->waits) {
        newcomer->waits = habits.waits;
        newcomer->cpu_ns = BB_MAX(thread->clocks.cpu_ns, 1);
    }
    int64_t run = thread->clocks.cpu_ns - newcomer->cpu_ns;
    if (habits.blocked_signals >> (BB_SAMPLE_SIGNAL - 1) & 1) {
        if (run < NOTEWORTHY_RUN)
            return;
        bb_writer_note(process->recording->writer,
                       "Some threads block SIGURG, so their stacks are rough and have no native "
                       "frames. `boundby run` samples such threads too.");
        newcomer->signals = MOST_SIGNALS;
    } else if (run >= UNBROKEN_RUN && late->newcomers[newcomer->slot - 1] == thread->task.tid) {
        send_signal(&thread->task);
        newcomer->signals++;
        newcomer->cpu_ns = 0;
    }
}

void bb_newcomer_forget(const struct bb_process *process, const struct bb_thread *thread)
{
    struct bb_late_start *late = late_start_of(process);
    if (late && thread->newcomer.slot)
        atomic_compare_exchange_strong(&late->newcomers[thread->newcomer.slot - 1],
                                       &(int32_t){ thread->task.tid }, 0);
}
