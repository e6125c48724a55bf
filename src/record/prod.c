#include "record/prod.h"

#include "base/cpu.h"
#include "wire/channel.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* The kernel's own results for a call that it will make again: ERESTARTSYS to
 * ERESTART_RESTARTBLOCK. With ERESTARTNOHAND, that is unless a handler runs. */
enum { FIRST_RESTART = 512, RESTART_UNLESS_HANDLED = 514, LAST_RESTART = 516 };

static void send_signal(const struct bb_task *task)
{
    siginfo_t info = { .si_signo = BB_SAMPLE_SIGNAL, .si_code = SI_QUEUE };
    info.si_value.sival_int = BB_SAMPLE_MARK;
    syscall(SYS_rt_tgsigqueueinfo, task->pid, task->tid, BB_SAMPLE_SIGNAL, &info);
}

static enum bb_prod prod_held(const struct bb_task *task, struct bb_task_stack stack)
{
    struct user_regs_struct registers;
    if (ptrace(PTRACE_GETREGS, task->tid, NULL, &registers) != 0)
        return BB_PROD_NOT_NOW;
    int64_t result = bb_held_call_result(&registers);
    /* The hold alone ends a few waits, such as epoll_wait(), that began just before it. */
    if (result == -EINTR) {
        bb_held_set_call_result(&registers, -RESTART_UNLESS_HANDLED);
        ptrace(PTRACE_SETREGS, task->tid, NULL, &registers);
    }
    uint64_t pointer = bb_held_stack_pointer(&registers), mask = 0;
    if (result == -EINTR || (result <= -FIRST_RESTART && result >= -LAST_RESTART) ||
        pointer < stack.low || pointer >= stack.high)
        return BB_PROD_NOT_NOW;
    ptrace(PTRACE_GETSIGMASK, task->tid, sizeof mask, &mask);
    if (mask >> (BB_SAMPLE_SIGNAL - 1) & 1)
        return BB_PROD_MASKED;
    send_signal(task);
    return BB_PROD_SENT;
}

enum bb_prod bb_prod(const struct bb_task *task, struct bb_task_stack stack)
{
    if (ptrace(PTRACE_SEIZE, task->tid, NULL, NULL) != 0)
        return errno == ESRCH || bb_task_read_status(task).state == BB_TASK_DEAD ? BB_PROD_NOT_NOW
                                                                                 : BB_PROD_REFUSED;
    ptrace(PTRACE_INTERRUPT, task->tid, NULL, NULL);
    int status = 0;
    if (waitpid(task->tid, &status, __WALL) < 0 || !WIFSTOPPED(status))
        return BB_PROD_NOT_NOW;
    /* One of the program's own signals may have stopped it first, and must be passed on. */
    bool is_event = status >> 16 == PTRACE_EVENT_STOP;
    enum bb_prod outcome =
        is_event && WSTOPSIG(status) == SIGTRAP ? prod_held(task, stack) : BB_PROD_NOT_NOW;
    /* Only SIGKILL can have ended the hold. Its parent hears of the end once we have. */
    if (ptrace(PTRACE_DETACH, task->tid, NULL, (long)(is_event ? 0 : WSTOPSIG(status))) != 0)
        waitpid(task->tid, &status, __WALL);
    return outcome;
}
