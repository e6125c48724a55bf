"""Programs with small, switched or exhausted stacks, and those that leave frames abruptly."""

import signal
import sys

import pytest
from plain import assert_sampled


def test_the_smallest_thread_stack(as_alone):
    program = r"""
        static void *run(void *unused) {
            volatile char used[4000];
            used[0] = 0;
            work();
            pid_t child;
            posix_spawn(&child, "/bin/true", 0, 0, (char *[]){ "true", 0 }, (char *[]){ 0 });
            return (void *)(long)status_of(child);
        }
        int main(void) {
            pthread_attr_t small;
            pthread_attr_init(&small);
            pthread_attr_setstacksize(&small, 16384);
            pthread_t thread;
            void *result;
            SHOW(pthread_create(&thread, &small, run, 0));
            pthread_join(thread, &result);
            SHOW(result);
        }
    """
    assert_sampled(as_alone.command(as_alone.compile(program, "-Wl,-z,now")))


COROUTINES = r"""
    static void run_on(char *stack, size_t size, void (*function)(void)) {
        ucontext_t caller, coroutine;
        getcontext(&coroutine);
        coroutine.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = size };
        coroutine.uc_link = &caller;
        makecontext(&coroutine, function, 0);
        swapcontext(&caller, &coroutine);
    }
    static char *map(size_t size) {
        return mmap(0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
"""


def test_syscall_does_not_write_to_its_callers_variables(as_alone):
    """They lie where a seventh argument would, and another thread may be changing them."""
    program = r"""
        static void call_below(char *variables) {
            __asm__ volatile("mov %%rsp, %%rbx; mov %0, %%rsp; mov %1, %%edi; call syscall@PLT;"
                             "mov %%rbx, %%rsp" : : "r"(variables), "i"(SYS_getpid)
                             : "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11",
                               "memory");
        }
        int main(void) {
            char *variables = map(17 * 4096) + 16 * 4096;
            mprotect(variables, 4096, PROT_READ);
            call_below(variables);
        }
    """
    as_alone.c(COROUTINES + program)


def test_a_coroutine_between_guard_pages(as_alone):
    program = r"""
        int main(void) {
            char *memory = map(4 * 4096);
            mprotect(memory, 4096, PROT_NONE);
            mprotect(memory + 3 * 4096, 4096, PROT_NONE);
            run_on(memory + 4096, 2 * 4096, work);
        }
    """
    assert_sampled(as_alone.command(as_alone.compile(COROUTINES + program, "-Wl,-z,now")))


def test_a_coroutine_whose_neighbour_comes_and_goes(as_alone):
    """As when another thread frees the stack of a coroutine that has ended."""
    program = r"""
        #define SIZE 65536
        static char *memory;
        static void *flicker(void *unused) {
            for (;;) {
                mprotect(memory + SIZE, SIZE, PROT_NONE);
                mprotect(memory + SIZE, SIZE, PROT_READ);
            }
        }
        static void allocate(void) { for (int i = 0; i < 5; i++) work(); }
        int main(void) {
            pthread_t thread;
            memory = map(2 * SIZE);
            pthread_create(&thread, 0, flicker, 0);
            run_on(memory, SIZE, allocate);
        }
    """
    assert_sampled(as_alone.c(COROUTINES + program))


def test_a_guard_page_inside_a_threads_stack(as_alone):
    program = r"""
        static void *run(void *unused) {
            _Alignas(4096) char stacks[2][32768];
            mprotect(stacks[1], 4096, PROT_NONE);
            run_on(stacks[0], sizeof stacks[0], work);
            mprotect(stacks[1], 4096, PROT_READ | PROT_WRITE);
            return 0;
        }
        int main(void) { run(0); in_thread(run); }
    """
    assert_sampled(as_alone.c(COROUTINES + program))


@pytest.mark.parametrize("size", [2048, pytest.param(8192, marks=pytest.mark.slow), 65536])
def test_its_own_signal_stack(as_alone, size):
    """Nothing below the stack is written, however small that is."""
    program = (
        f"#define SIZE {size}"
        + r"""
        static struct { char below[32768], stack[SIZE]; } memory;
        int main(void) {
            stack_t found;
            sigaltstack(&(stack_t){ .ss_sp = memory.stack, .ss_size = SIZE }, 0);
            work();
            sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, &found);
            SHOW(found.ss_sp == memory.stack);
            SHOW(found.ss_size);
            SHOW(found.ss_flags);
            sigaltstack(0, &found);
            SHOW(found.ss_flags);
            int written = 0;
            for (int i = 0; i < sizeof memory.below; i++) written |= memory.below[i];
            SHOW(written);
        }
    """
    )
    assert_sampled(as_alone.c(program))


@pytest.mark.slow
def test_a_handler_that_works_on_its_own_signal_stack(as_alone):
    program = r"""
        static char stack[65536];
        static void handle(int unused) {
            work();
            SHOW((size_t)((char *)__builtin_frame_address(0) - stack) < sizeof stack);
        }
        int main(void) {
            sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof stack }, 0);
            struct sigaction action = { .sa_handler = handle, .sa_flags = SA_ONSTACK };
            sigaction(SIGUSR1, &action, 0);
            raise(SIGUSR1);
        }
    """
    assert_sampled(as_alone.c(program))


@pytest.mark.slow
def test_an_overflow_of_the_stack_is_survived(as_alone):
    program = r"""
        static sigjmp_buf place;
        static void recover(int unused) { siglongjmp(place, 1); }
        static int descend(volatile char *above) {
            volatile char here[256];
            here[0] = *above;
            return descend(here) + here[0];
        }
        static void *overflow(void *unused) {
            sigaltstack(&(stack_t){ .ss_sp = malloc(65536), .ss_size = 65536 }, 0);
            for (long end = cpu_ms() + 30; cpu_ms() < end;)
                if (!sigsetjmp(place, 1)) descend("");
            work();
            return 0;
        }
        int main(void) {
            setrlimit(RLIMIT_STACK, &(struct rlimit){ 1 << 20, 1 << 20 });
            struct sigaction action = { .sa_handler = recover, .sa_flags = SA_ONSTACK };
            sigaction(SIGSEGV, &action, 0);
            overflow(0);
            in_thread(overflow);
        }
    """
    assert_sampled(as_alone.c(program))


def test_faulthandler_reports_an_overflow_of_the_stack(as_alone, script, tmp_path):
    program = """
        import faulthandler, os, resource
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_STACK, (1 << 20, 1 << 20))
        faulthandler.enable(all_threads=False)
        spin(0.06)
        faulthandler._stack_overflow()
    """
    runs = as_alone.command(sys.executable, script(program), status=-signal.SIGSEGV)
    assert "Fatal Python error: Segmentation fault" in runs[0].stderr
    assert_sampled(runs, "spin")


def test_cpp_exceptions(as_alone):
    """Through the hooks on `new` too, and out of a thread that is made to exit."""
    program = r"""
        #include <new>
        struct Guard { int &count; ~Guard() { count++; } };
        static int unwound;
        static void descend(int depth) {
            Guard guard{ unwound };
            if (depth) descend(depth - 1);
            char *volatile block = new char[1L << 60];
        }
        static void *leave(void *) { Guard guard{ unwound }; pthread_exit(0); }
        int main() {
            for (long end = cpu_ms() + 50; cpu_ms() < end;) {
                unwound = 0;
                try { descend(20); } catch (std::bad_alloc &) { }
                if (unwound != 21) return 1;
            }
            in_thread(leave);
            SHOW(unwound);
            std::set_new_handler([] { throw 7; });
            try { descend(0); } catch (int thrown) { SHOW(thrown); }
            char *volatile last = new char[50 << 20];
        }
    """
    _, memory = as_alone.command(as_alone.compile(program, compiler="g++"))
    assert memory.report["memory"]["peak_allocated_bytes"] >= 50 << 20


@pytest.mark.slow
def test_jumps_out_of_a_timers_handler(as_alone):
    program = r"""
        static sigjmp_buf place;
        static void leave(int unused) { siglongjmp(place, 1); }
        int main(void) {
            signal(SIGALRM, leave);
            for (long end = cpu_ms() + 50; cpu_ms() < end;)
                if (!sigsetjmp(place, 1)) for (ualarm(200, 0);;);
            work();
        }
    """
    assert_sampled(as_alone.c(program))


def test_threads_that_are_cancelled(as_alone):
    program = r"""
        static _Atomic int cleaned, is_running;
        static void clean(void *unused) { cleaned++; }
        static void *run(void *is_asynchronous) {
            pthread_cleanup_push(clean, 0);
            if (is_asynchronous) pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, 0);
            for (is_running = 1;;) if (!is_asynchronous) pause();
            pthread_cleanup_pop(0);
        }
        int main(void) {
            for (long i = 0; i < 10; i++) {
                pthread_t thread;
                is_running = 0;
                pthread_create(&thread, 0, run, (void *)(i % 2));
                while (!is_running) usleep(1000);
                pthread_cancel(thread);
                pthread_join(thread, 0);
            }
            SHOW(cleaned);
            work();
        }
    """
    assert_sampled(as_alone.c(program))


@pytest.mark.parametrize("leave", ["exit", "_exit"])
def test_a_thread_that_is_due_to_be_cancelled_forks_and_exits(as_alone, leave):
    """Neither call is a cancellation point, though the agent opens files and sockets in both."""
    program = (
        f"#define LEAVE {leave}"
        + r"""
        static void *run(void *unused) {
            pthread_cancel(pthread_self());
            pid_t child = fork();
            if (!child) LEAVE(3);
            int status;
            syscall(SYS_wait4, child, &status, 0, 0);
            LEAVE(WEXITSTATUS(status) + 4);
        }
        int main(void) { in_thread(run); }
    """
    )
    as_alone.c(program, status=7)


def test_the_main_thread_exits_first(as_alone):
    program = r"""
        static void *outlive(void *main) {
            pthread_join((pthread_t)main, 0);
            work();
            puts("last");
            return 0;
        }
        int main(void) {
            pthread_t thread;
            pthread_create(&thread, 0, outlive, (void *)pthread_self());
            pthread_exit(0);
        }
    """
    assert_sampled(as_alone.c(program))


def test_the_main_thread_exits_before_its_thread_has_had_a_core(as_alone):
    program = r"""
        static void *outlive(void *unused) { return work(), unused; }
        int main(void) {
            cpu_set_t one = { 0 };
            CPU_SET(sched_getcpu(), &one);
            sched_setaffinity(0, sizeof one, &one);
            for (int hog = 0; hog < 4; hog++)
                if (fork() == 0)
                    for (ualarm(300000, 0);;);
            usleep(50000);
            pthread_t thread;
            pthread_create(&thread, 0, outlive, 0);
            pthread_exit(0);
        }
    """
    assert_sampled(as_alone.c(program))
