"""What `attach` records of programs that were started without boundby."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from harness import BUILD, PROGRAMS, WORKLOADS, Profile, assert_fits, boundby, interpreters, share
from running import attached, children_of, dump, names_in, record_to_end, threads_of, wait_until

pytestmark = pytest.mark.alone

LATER = PROGRAMS / "attach/later.py"
SECOND = 1e9

BURN = """
#include "spin.h"
__attribute__((noinline)) void burn(int milliseconds) { SPIN(milliseconds); }
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "attached.boundby"


def seconds(profile, function, cause):
    return profile.function(function)["causes"].get(cause, 0) / SECOND


def test_every_python(python, start, script, compile_c, path):
    library = compile_c(BURN, "-shared", "-fPIC", name="libburn.so")
    source = script(f"""
        import ctypes, threading
        def computes(): spin(0.15)
        def calls(): ctypes.CDLL({str(library)!r}).burn(150)
        def naps(): time.sleep(0.1)
        def idles(): threading.Event().wait()
        idler = threading.Thread(target=idles, daemon=True)
        idler.start()
        print(idler.native_id, flush=True)
        input()
        computes(), naps(), calls(), time.sleep(0.03)
    """)
    program = start(python.path, source)
    threads = threads_of(dump(program.pid))
    assert "idles" in names_in(threads[int(program.greeting)])
    assert "<module>" in names_in(threads[program.pid])

    profile = record_to_end(program, path, "--rate", 250)
    assert profile.returncode == 0
    assert seconds(profile, "computes", "python") == pytest.approx(0.15, abs=0.05)
    assert seconds(profile, "calls", "native") == pytest.approx(0.15, abs=0.05)
    assert seconds(profile, "burn", "native") == pytest.approx(0.15, abs=0.05)
    assert seconds(profile, "naps", "sleep") == pytest.approx(0.1, abs=0.05)
    assert share(profile.function("idles")["causes"], "lock") > 0.9
    assert sum(profile.report["causes"].values()) == profile.report["run"]["wall_ns"]


@pytest.mark.slow
def test_causes(start, path):
    profile = record_to_end(start(sys.executable, LATER, WORKLOADS / "causes.py", 0.6), path)
    for cause, truth in profile.printed.items():
        function = profile.function(cause)
        assert function["total_ns"] / SECOND == pytest.approx(truth, abs=0.1), cause
        assert share(function["causes"], cause) > 0.7, cause


@pytest.mark.parametrize("linking", [(), pytest.param(("-static",), marks=pytest.mark.slow)])
def test_native_program(start, compile_c, path, linking):
    source = f"""{BURN}
        #include <stdio.h>
        #include <unistd.h>
        void light(void) {{ burn(100); }}
        void heavy(void) {{ burn(300); }}
        int main(void) {{
            puts("ready"), fflush(stdout), getchar();
            light(), heavy(), usleep(30000);
        }}
    """
    program = start(compile_c(source, "-fno-inline", *linking))
    profile = record_to_end(program, path, "--rate", 250)
    assert seconds(profile, "light", "native") == pytest.approx(0.1, abs=0.05)
    assert seconds(profile, "heavy", "native") == pytest.approx(0.3, abs=0.05)
    assert "The program ended" in profile.stderr
    assert_fits(profile.stderr)


def test_children_old_and_new(start, script, path):
    source = script("""
        import os, subprocess, sys
        def in_old(): spin(0.2)
        def in_forked(): spin(0.2)
        def in_spawned(): spin(0.2)
        def fork(work):
            return os.fork() or (work(), os._exit(0))
        if sys.argv[1:]:
            sys.exit(in_spawned())
        os.waitpid(fork(lambda: (print(flush=True), input(), in_old())), 0)
        os.waitpid(fork(in_forked), 0)
        subprocess.run(["sh", "-c", f"RANK=3 {sys.executable} {__file__} x; true"])
    """)
    profile = record_to_end(start(sys.executable, source), path)
    for name in ("in_old", "in_forked", "in_spawned"):
        assert seconds(profile, name, "python") == pytest.approx(0.2, abs=0.08), name
    assert profile.report["causes"]["python"] / SECOND > 0.45, "the path crosses into them"
    ranked = [each["command"] for each in profile.report["processes"] if each["rank"] == 3]
    assert ranked == [f"{sys.executable} {source} x"]


@pytest.mark.slow
@pytest.mark.parametrize("caller", ["replace()", "threading.Thread(target=replace).start()"])
def test_exec(start, script, path, caller):
    later = script("def after(): spin(0.3)\nafter()", "later.py")
    source = script(f"""
        import os, sys, threading
        def before(): spin(0.3)
        def replace(): os.execv(sys.executable, [sys.executable, {str(later)!r}])
        print(flush=True), input(), before()
        {caller}
        time.sleep(100)
    """)
    profile = record_to_end(start(sys.executable, source), path)
    for name in ("before", "after"):
        assert seconds(profile, name, "python") == pytest.approx(0.3, abs=0.1), name


def test_duration_and_default_name(start, script, tmp_path):
    program = start(sys.executable, script("print(flush=True), spin(1000)", "job.py"))
    done = boundby("attach", program.pid, "--duration", 0.3, cwd=tmp_path)
    assert (done.returncode, done.stdout, program.poll()) == (0, "", None)
    (saved,) = tmp_path.glob("job-*.boundby*")
    assert f"Saved {saved.name}" in done.stderr
    assert saved.stat().st_mode & 0o777 == 0o600
    run = Profile(saved).report["run"]
    assert run["wall_ns"] >= 0.3 * SECOND
    assert (run["complete"], run["exit_code"]) == (True, None)


@pytest.mark.parametrize(
    ("work", "cause"),
    [
        ("gpu.launch_heavy(), gpu.wait()", "gpu"),
        ("gpu.launch(gpu.MS // 10)", "gpu"),
        pytest.param("copy()", "transfer", marks=pytest.mark.slow),
        pytest.param("gpu.prepare(0.02), gpu.launch(gpu.MS), gpu.wait()", "python"),
    ],
    ids=["sync", "full queue", "copy", "host"],
)
def test_waits_in_the_cuda_driver(start, script, path, work, cause):
    source = script(f"""
        import ctypes as c, gpu
        gpu.set_up()
        size, device = c.c_size_t(64 << 20), c.c_uint64()
        host = c.create_string_buffer(size.value)
        gpu.call("cuMemAlloc_v2", c.byref(device), size)
        def copy(): gpu.call("cuMemcpyHtoD_v2", device, host, size)
        print(flush=True)
        while True: {work}
    """)
    env = {**os.environ, "LD_LIBRARY_PATH": str(BUILD / "gpusim"), "PYTHONPATH": str(WORKLOADS)}
    program = start(sys.executable, source, env=env)
    assert boundby("attach", program.pid, "--duration", 0.5, "-o", path).returncode == 0
    report = Profile(path).report
    assert share(report["causes"], cause) > 0.6
    notes = " ".join(report["quality"]["notes"])
    assert "Kernels, copies, and host time that the GPU hides need `boundby run`" in notes
    assert "No GPU work" not in notes


@pytest.mark.parametrize("pid_offset", [0, pytest.param(5_000_000, marks=pytest.mark.slow)])
def test_only_the_gpus_that_it_uses_are_read(start, script, machine, tmp_path, path, pid_offset):
    """With an offset, NVML gives the host's pids, as it does in a container."""
    source = script("""
        import gpu
        gpu.set_up(), print(flush=True)
        while True: gpu.launch_heavy(), gpu.wait()
    """)
    (tmp_path / "board").mkdir()
    board = {"GPUSIM_BOARD": str(tmp_path / "board"), "GPUSIM_PID_OFFSET": str(pid_offset)}
    env = os.environ | machine.env | board | {"GPUSIM_DEVICES": "2"}
    program = start(sys.executable, source, env=env)
    assert boundby("attach", program.pid, "--duration", 1, "-o", path, env=env).returncode == 0
    resources = Profile(path).view("resource")
    assert "GPU 0" in resources
    assert "GPU 1" not in resources


@pytest.fixture
def unshare():
    """The words that start a command in namespaces of its own, as in a container."""
    words = ["unshare", "--map-root-user", "--mount", "--pid", "--fork"]
    if subprocess.run([*words, "true"], check=False).returncode:
        pytest.skip("cannot make namespaces")
    return words


def test_in_namespaces_of_its_own(start, unshare, script, compile_c, tmp_path, path):
    """Its script and library exist only there; outside, others have the same paths."""
    app, image = tmp_path / "app", tmp_path / "image"
    app.mkdir(), image.mkdir()
    compile_c(BURN, "-shared", "-fPIC", name="image/libburn.so")
    compile_c(BURN.replace("burn", "decoy"), "-shared", "-fPIC", name="app/libburn.so")
    (app / "job.py").write_text("decoy\n" * 20)
    text = f"""
        import ctypes, os
        def inside(): ctypes.CDLL("{app}/libburn.so").burn(200)
        os.waitpid(os.fork() or (print(flush=True), input(), inside(), os._exit(0)), 0)
    """
    script(text, "image/job.py")
    setup = f"mount -t tmpfs none {app} && cp {image}/* {app} && exec {sys.executable} {app}/job.py"
    program = start(*unshare, "sh", "-c", setup)
    shutil.rmtree(image)
    (first,) = children_of(program.pid)
    (second,) = children_of(first)
    wait_until(lambda: threads_of(dump(first))[first]["awaited_tid"] == second, "it waited")
    profile = record_to_end(program, path)
    assert seconds(profile, "burn", "native") == pytest.approx(0.2, abs=0.08)
    lines = profile.view("line", "--top", 0)
    assert "os.wait" in lines
    assert "decoy" not in lines


@pytest.mark.slow
def test_a_containers_debug_files(start, unshare, compile_c, tmp_path, path):
    if not os.path.isdir("/usr/lib/debug"):
        pytest.skip("no /usr/lib/debug to mount on")
    source = f"""{BURN}
        #include <stdio.h>
        int main(void) {{ puts("ready"), fflush(stdout), getchar(), burn(200); }}
    """
    binary = compile_c(source, "-Wl,--build-id=0xabcdef01")
    (folder := tmp_path / "debug/.build-id/ab").mkdir(parents=True)
    shutil.copy(binary, folder / "cdef01.debug")
    subprocess.run(["strip", binary], check=True)
    program = start(*unshare, "sh", "-c", f"mount --bind debug /usr/lib/debug && exec {binary}")
    assert seconds(record_to_end(program, path), "burn", "native") == pytest.approx(0.2, abs=0.08)


@pytest.mark.slow
def test_a_containers_perf_map(start, unshare, compile_c, path):
    """It is in the container's /tmp, and named by the pid that the program has there."""
    compile_c((PROGRAMS / "jit/mapped.c").read_text(), name="mapped")
    setup = "mount -t tmpfs none /tmp && echo && read line && ./mapped && ./mapped"
    profile = record_to_end(start(*unshare, "sh", "-c", setup), path, "--rate", 250)
    assert seconds(profile, "JS:outer app.js:1", "native") > 0.1


@pytest.mark.slow
def test_an_interpreter_that_was_deleted(start, script, tmp_path, path):
    system = shutil.which("python3", path="/usr/bin") or pytest.skip("no /usr/bin/python3")
    copy = shutil.copy(system, tmp_path / "serve")
    program = start(copy, script("def work(): spin(0.3)\nprint(flush=True), input(), work()"))
    os.remove(copy)
    assert seconds(record_to_end(program, path), "work", "python") == pytest.approx(0.3, abs=0.1)


@pytest.mark.slow
def test_a_training_loop_is_bound_by_its_loader(start, path):
    program = start(sys.executable, LATER, WORKLOADS / "train.py", "--slow-data")
    program.go()

    def is_training():
        return any("augment" in names_in(each) for each in threads_of(dump(program.pid)).values())

    wait_until(is_training, "it trained")
    assert boundby("attach", program.pid, "--duration", 3, "-o", path).returncode == 0
    profile = Profile(path)
    assert profile.report["verdict"]["cause"] == "data"
    assert "augment" in profile.finding("data")["text"]


@pytest.mark.slow
def test_numbas_functions_have_names(start, script, path):
    source = script("""
        import numba
        @numba.njit
        def compiled(count):
            total = 0.0
            for i in range(count): total += i ** 0.5
            return total
        compiled(1), print(flush=True)
        while True: compiled(1_000_000)
    """)
    program = start(sys.executable, source)
    assert boundby("attach", program.pid, "--duration", 1, "-o", path).returncode == 0
    report = Profile(path).report
    (compiled,) = [e for e in report["functions"] if e["name"].startswith("__main__::compiled")]
    assert compiled["total_ns"] > report["run"]["wall_ns"] / 2


@pytest.mark.slow
def test_many_threads_that_come_and_go(start, script, path):
    source = script("""
        import threading
        def busy(): spin(0.01)
        def main():
            for _ in range(100):
                thread = threading.Thread(target=busy)
                thread.start(), thread.join()
        for _ in range(200):
            threading.Thread(target=threading.Event().wait, daemon=True).start()
        print(flush=True), input(), main(), print(flush=True), input()
    """)
    program = start(sys.executable, source)
    with attached(program.pid, path, "--rate", 1000) as profile:
        program.go()
        program.stdout.readline()
    assert len(profile.report["processes"][0]["threads"]) > 250
    assert seconds(profile, "busy", "python") > 0.5


@pytest.mark.slow
def test_an_older_python_gets_native_stacks_and_a_note(start):
    older = [each for each in interpreters() if each.version in ("3.8", "3.9")]
    if not older:
        pytest.skip("no CPython 3.8 or 3.9")
    dumped = dump(start(older[0].path, "-c", "print(flush=True), input()").pid)
    assert dumped["processes"][0]["python"].startswith(older[0].version + ".")
    assert "Py_RunMain" in names_in(dumped["processes"][0]["threads"][0])
    assert "native only" in dumped["notes"][0]


def test_a_child_that_is_slow_to_exit_is_taken_for_no_exec_or_refusal(start, script, path):
    source = script("""
        import mmap, os
        print(flush=True), input()
        for _ in range(3):
            if os.fork() == 0:
                pages = mmap.mmap(-1, 400 << 20, mmap.MAP_PRIVATE | mmap.MAP_POPULATE)
                os._exit(0)
            os.wait()
    """)
    profile = record_to_end(start(sys.executable, source), path, "--rate", 1000)
    assert "no stacks" not in str(profile.report["quality"]["notes"])
    with closing(sqlite3.connect(path)) as database:
        commands = [command for (command,) in database.execute("SELECT command FROM processes")]
    assert commands == [f"{sys.executable} {source}"] * 4


def record_standstill(pid, path):
    """Gives the profile of a second in which none of its threads runs."""
    wait_until(
        lambda: all(each["cause"] != "python" for each in threads_of(dump(pid)).values()), "it hung"
    )
    assert boundby("attach", pid, "--duration", 1, "-o", path).returncode == 0
    return Profile(path)


@pytest.mark.slow
def test_a_standstill_may_be_a_deadlock(start, script, path):
    source = script("""
        import threading
        lock = threading.Lock()
        with lock:
            print(flush=True)
            lock.acquire()
    """)
    profile = record_standstill(start(sys.executable, source).pid, path)
    assert "deadlock" in profile.finding("lock")["text"]


@pytest.mark.slow
def test_a_chain_of_waits_is_told_once(start, script, path):
    source = script("""
        import multiprocessing
        context = multiprocessing.get_context("fork")
        def fills(queue):
            queue.put(bytes(10**6))
            print(flush=True)
            context.Event().wait()
        child = context.Process(target=fills, args=(context.Queue(),))
        child.start()
        child.join()
    """)
    profile = record_standstill(start(sys.executable, source).pid, path)
    (text,) = (each["text"] for each in profile.report["findings"] if " waits " in each["text"])
    assert "for the process" in text
    assert "QueueFeederThread" not in text
