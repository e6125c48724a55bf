#include "cli/supervisor.h"

#include "base/clock.h"
#include "base/command.h"
#include "base/fd.h"
#include "base/text.h"
#include "cli/cli.h"
#include "record/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#define AGENT_NAME "libboundby-agent.so"
#define FINISH_TIMEOUT_MS 60000
#define CONTROL_FD 3

/* The recorder sends one when it is ready, and one when it is done. */
struct report {
    bool succeeded;
    struct bb_invitation invitation;
    struct bb_error error;
};

struct start {
    int64_t pid, epoch;
};

char *bb_agent_find(struct bb_error *err)
{
    BB_AUTO_FREE char *command = realpath("/proc/self/exe", NULL);
    if (!command) {
        bb_fail(err, errno, "cannot find boundby's own files, for which /proc must be mounted");
        return NULL;
    }
    *strrchr(command, '/') = '\0';
    BB_AUTO_FREE char *expected = bb_format("%s/../lib/boundby/" AGENT_NAME, command);
    char *agent = realpath(expected, NULL);
    if (!agent)
        bb_fail(err, 0, "%s is missing; install boundby again", expected);
    return agent;
}

/* It must outlive a signal to the job, and must not hold the program's pipes open. */
static void detach(int control)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    setsid();
    prctl(PR_SET_NAME, "boundby-record");
    /* With slack, its waking would coincide with the end of the program's own waits. */
    prctl(PR_SET_TIMERSLACK, 1);
    dup2(control, CONTROL_FD);
    int nothing = open("/dev/null", O_RDWR);
    for (int fd = 0; fd < CONTROL_FD && nothing >= 0; fd++)
        dup2(nothing, fd);
    closefrom(CONTROL_FD + 1);
    /* It keeps two descriptors for each thread. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

static _Noreturn void be_recorder(const struct bb_supervision *supervision, int control)
{
    detach(control);
    struct bb_recorder_options options = {
        .output = supervision->output,
        .command = bb_command_text(supervision->program->words.items),
        .rate_hz = supervision->rate_hz,
    };
    struct bb_recorder *recorder;
    struct report report = { 0 };
    report.succeeded = bb_recorder_create(&options, &recorder, &report.invitation, &report.error);
    send(CONTROL_FD, &report, sizeof report, MSG_NOSIGNAL);
    if (!report.succeeded)
        _exit(BB_STATUS_FAILURE);

    struct start start;
    if (read(CONTROL_FD, &start, sizeof start) == sizeof start)
        report.succeeded =
            bb_recorder_run(recorder, (pid_t)start.pid, start.epoch, CONTROL_FD, &report.error);
    bb_recorder_destroy(recorder);
    send(CONTROL_FD, &report, sizeof report, MSG_NOSIGNAL);
    _exit(BB_STATUS_OK);
}

static bool hear(int control, struct report *report)
{
    struct pollfd recorder = { .fd = control, .events = POLLIN };
    int ready = poll(&recorder, 1, FINISH_TIMEOUT_MS);
    ssize_t size = ready > 0 ? read(control, report, sizeof *report) : 0;
    /* This comes first if the recorder left a message of ours unread. */
    if (size < 0 && errno == ECONNRESET)
        size = read(control, report, sizeof *report);
    if (size != sizeof *report)
        return bb_fail(&report->error, 0, "the recorder %s", ready ? "died" : "stopped answering");
    return report->succeeded;
}

static void invite(const char *agent, const struct bb_invitation *invitation)
{
    char text[BB_INVITATION_TEXT_SIZE];
    bb_invitation_format(invitation, text);
    setenv(BB_INVITATION_VARIABLE, text, 1);

    /* Last, so that a library which must come first, such as a sanitizer's, still does. */
    const char *libraries = getenv("LD_PRELOAD");
    if (!libraries || !strstr(libraries, AGENT_NAME))
        setenv("LD_PRELOAD", libraries && *libraries ? bb_format("%s:%s", libraries, agent) : agent,
               1);
    static const char *const hooks[] = { BB_CUDA_HOOK_VARIABLE, BB_NVTX_HOOK_VARIABLE };
    for (size_t i = 0; i < BB_COUNT(hooks); i++) {
        const char *other_tool = getenv(hooks[i]);
        if (!other_tool || !*other_tool)
            setenv(hooks[i], agent, 1);
    }
}

/* The loader splits LD_PRELOAD at spaces and colons, and has no way to quote them. Such a path is
 * reached through a descriptor, which stays open for as long as this process lives. */
static char *path_for_loader(const char *agent)
{
    int fd = strpbrk(agent, " :") ? open(agent, O_RDONLY | O_CLOEXEC) : -1;
    return fd < 0 ? bb_strdup(agent) : bb_format("/proc/%d/fd/%d", getpid(), fd);
}

/* Returns its pid once it has run exec, or -1 with errno set. */
static pid_t start_program(const struct bb_supervision *supervision,
                           const struct bb_invitation *invitation)
{
    BB_AUTO_FREE char *agent = path_for_loader(supervision->agent);
    int failure[2];
    if (pipe2(failure, O_CLOEXEC) != 0)
        return -1;
    pid_t pid = fork();
    if (pid == 0) {
        invite(agent, invitation);
        prctl(PR_SET_PTRACER, (unsigned long)invitation->recorder);
        bb_relay_restore(supervision->relay);
        execvp(supervision->program->path, supervision->program->words.items);
        _exit(write(failure[1], &errno, sizeof errno) < 0);
    }
    int errnum = errno;
    close(failure[1]);
    if (pid > 0 && read(failure[0], &errnum, sizeof errnum) > 0) {
        waitpid(pid, NULL, 0);
        pid = -1;
    }
    close(failure[0]);
    errno = errnum;
    return pid;
}

static int run_program(const struct bb_supervision *supervision, pid_t recorder, int control,
                       struct bb_outcome *outcome)
{
    struct report report;
    if (!hear(control, &report)) {
        outcome->failure = report.error;
        return BB_STATUS_FAILURE;
    }
    struct start start = { .epoch = bb_now() };
    start.pid = start_program(supervision, &report.invitation);
    if (start.pid < 0) {
        int errnum = errno;
        bb_fail(&outcome->failure, errnum, "cannot run %s%s", supervision->program->path,
                errnum == ENOENT ? ", for want of the interpreter that it names" : "");
        return errnum == ENOENT ? BB_STATUS_NOT_FOUND : BB_STATUS_CANNOT_RUN;
    }
    send(control, &start, sizeof start, MSG_NOSIGNAL);

    outcome->wait_status = bb_relay_until_exit(supervision->relay, (pid_t)start.pid);
    int64_t end = bb_now();
    send(control, &end, sizeof end, MSG_NOSIGNAL);
    kill(recorder, SIGCONT);
    outcome->is_recorded = hear(control, &report);
    outcome->failure = report.error;
    return 0;
}

int bb_supervise(const struct bb_supervision *supervision, struct bb_outcome *outcome)
{
    int line[2];
    pid_t recorder = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, line) == 0 ? fork() : -1;
    if (recorder < 0) {
        bb_fail(&outcome->failure, errno, "cannot start the recorder");
        return BB_STATUS_FAILURE;
    }
    if (recorder == 0)
        be_recorder(supervision, line[1]);
    close(line[1]);
    int status = run_program(supervision, recorder, line[0], outcome);
    close(line[0]);
    kill(recorder, SIGKILL);
    waitpid(recorder, NULL, 0);
    return status;
}
