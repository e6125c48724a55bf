"""Compares profiled runs of a program with a plain one."""

import os
import signal
import subprocess
import textwrap
from contextlib import suppress

from harness import BOUNDBY, Profile

PATIENCE = 120
MODES = ((), ("--memory",))

HEADERS = """
    alloca dlfcn errno fcntl poll pthread sched setjmp signal spawn stddef stdio stdlib string
    time ucontext unistd sys/mman sys/prctl sys/resource sys/signalfd sys/syscall sys/time sys/wait
"""

PRELUDE = (
    "".join(f"#include <{each}.h>\n" for each in HEADERS.split())
    + r"""
#define SHOW(value) (printf("%s: %ld\n", #value, (long)(value)), fflush(stdout))
/* The thread's CPUCLOCK_PROF counts the ticks that found it running, on which samples are taken. */
static long cpu_ms(void) {
    struct timespec now;
    clock_gettime(-4, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}
/* Long enough for a sample, even at the slowest tick, and for sampled allocations. */
__attribute__((noinline)) static void work(void) {
    for (long end = cpu_ms() + 20; cpu_ms() < end;) {
        void *volatile block = malloc(20000);
        for (volatile int i = 0; i < 20000; i++);
        free(block);
    }
}
static int status_of(pid_t child) {
    int status = -1;
    waitpid(child, &status, 0);
    return status;
}
static void in_thread(void *(*function)(void *)) {
    pthread_t thread;
    pthread_create(&thread, 0, function, 0);
    pthread_join(thread, 0);
}
"""
)


def _outcome(command, **options):
    """The wait status and the output. Whatever hangs is killed, with all that it started."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        list(map(str, command)), text=True, start_new_session=True, **pipes, **options
    ) as process:
        try:
            output = process.communicate(timeout=PATIENCE)
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise
    return process.returncode, *output


class Comparison:
    """Each method returns the profiles of both modes, once they have ended as a plain run did."""

    def __init__(self, folder):
        self._folder = folder
        self.boundby = BOUNDBY

    def command(self, *words, status=0, env=None, **options):
        options = {"cwd": self._folder, "env": os.environ | (env or {}), **options}
        alone = _outcome(words, **options)
        assert alone[0] == status, alone
        runs = []
        for mode in MODES:
            path = self._folder / f"compared{''.join(mode)}.boundby"
            launcher = [self.boundby, "run", "--quiet", "--rate", 1000, *mode, "-o", path, "--"]
            outcome = _outcome([*launcher, *words], **options)
            assert outcome == alone, f"{outcome} with {mode}, but {alone} alone"
            runs.append(Profile(path, *outcome))
        return runs

    def compile(self, text, *flags, name="program", compiler="gcc"):
        """The text may use PRELUDE."""
        language = "c++" if compiler == "g++" else "c"
        command = [compiler, "-O1", "-g", "-w", "-D_GNU_SOURCE", "-pthread", "-x", language, "-"]
        subprocess.run(
            [*command, "-x", "none", "-o", self._folder / name, *flags],
            input=PRELUDE + textwrap.dedent(text),
            text=True,
            check=True,
        )
        return self._folder / name

    def c(self, text, **options):
        return self.command(self.compile(text), **options)


def assert_sampled(runs, function="work"):
    for run in runs:
        assert run.function(function)["total_ns"] > 0


def assert_noted(runs, words):
    for run in runs:
        assert words in run.notes, run.notes
