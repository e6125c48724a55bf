"""The program runs as it would alone."""

import os
import shutil
import subprocess
import sys

import pytest
from harness import BOUNDBY

PROGRAMS = {
    "arguments": """
        import os, sys
        print(sys.argv, __file__, __name__, sys.path[0], os.getcwd(), sys.executable)
    """,
    "descriptors": """
        import os
        print(sorted(os.listdir("/proc/self/fd")), len(os.listdir("/proc/self/task")))
    """,
    "signal state": """
        import signal
        print(signal.pthread_sigmask(signal.SIG_BLOCK, ()))
        print([signal.getsignal(each) for each in signal.valid_signals()])
    """,
    "uninterrupted waits": """
        import ctypes
        poll = ctypes.CDLL(None).poll
        print({(spin(0.001), poll(None, 0, 1)) for _ in range(500)})
    """,
    "its own SIGURG": """
        import os, signal
        got = []
        signal.signal(signal.SIGURG, lambda *_: got.append(1))
        spin(0.2)
        os.kill(os.getpid(), signal.SIGURG)
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        spin(0.2)
        print(got, signal.sigpending())
    """,
    "closed descriptors": """
        import os
        os.closerange(3, 4096)
        spin(0.2)
        print(os.open("/dev/null", os.O_RDONLY))
    """,
    "a clean environment": """
        import subprocess
        subprocess.run(["/usr/bin/env"], env={"ONLY": "this"})
        subprocess.run(["/bin/bash", "-c", "echo ${LD_PRELOAD-none}"], env={})
    """,
    "no children": """
        import os
        try: os.wait()
        except ChildProcessError: print("none")
    """,
    "standard input": "print(input())",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_output_equals_a_plain_run(profile, script, name):
    arguments = [script(PROGRAMS[name]), "-o", "x", "--help"]
    plain = subprocess.run(
        [sys.executable, *arguments], input="typed", capture_output=True, text=True, check=True
    )
    run = profile("--quiet", *arguments, input="typed")
    assert (run.stdout, run.stderr) == (plain.stdout, plain.stderr)


def test_a_thread_that_blocks_every_signal_is_sampled(profile, script):
    program = """
        import signal
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        spin(0.5)
    """
    run = profile(script(program))
    assert run.function("spin")["causes"]["python"] == pytest.approx(0.5e9, rel=0.1)


def test_the_users_own_preload_stays(profile, compile_c):
    library = compile_c("int getuid(void) { return 4242; }", "-shared", "-fPIC")
    run = profile(
        sys.executable, "-c", "import os; print(os.getuid())", env={"LD_PRELOAD": library}
    )
    assert run.stdout == "4242\n"


def test_an_installation_under_a_path_with_spaces(profile, script, tmp_path):
    prefix = tmp_path / "my tools: new"
    shutil.copytree(BOUNDBY.parents[1] / "lib/boundby", prefix / "lib/boundby")
    os.mkdir(prefix / "bin")
    command = shutil.copy(BOUNDBY, prefix / "bin")
    run = profile(
        "--quiet", "sh", "-c", f"{sys.executable} {script('spin(0.3)')}; :", command=command
    )
    assert run.stderr == ""
    assert run.function("spin")["causes"]["python"] == pytest.approx(0.3e9, rel=0.1)


def test_a_stack_pointer_in_the_heap_has_nothing_written_below_it(profile, compile_c):
    """As in oneDNN's matrix kernels."""
    program = r"""
        #include <pthread.h>
        #include <signal.h>
        #include <stdio.h>
        static char heap[1 << 16];
        static void *multiply(void *unused) {
            long rounds = 500000000;
            __asm__ volatile("xchg %%rsp, %1; 1: dec %0; jnz 1b; xchg %%rsp, %1"
                             : "+c"(rounds) : "d"(heap + sizeof heap) : "memory");
            return unused;
        }
        int main(void) {
            static char own[1 << 16];
            stack_t found;
            sigaltstack(&(stack_t){ .ss_sp = own, .ss_size = sizeof own }, &found);
            sigaltstack(&found, NULL);
            multiply(NULL);
            pthread_t thread;
            pthread_create(&thread, NULL, multiply, NULL);
            pthread_join(thread, NULL);
            int written = 0;
            for (unsigned i = 0; i < sizeof heap; i++) written |= heap[i] | own[i];
            printf("%d %d", found.ss_flags == SS_DISABLE, written);
        }
    """
    run = profile(compile_c(program, "-pthread"))
    assert run.stdout == "1 0"
    assert run.report["quality"]["samples"] > 10
