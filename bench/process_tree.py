"""Runs a command, measures every process that it starts, and leaves none of them behind."""

import ctypes
import os
import re
import resource
import select
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36
LIBC = ctypes.CDLL(None)


@dataclass
class Measured:
    """`status` is as Popen gives it, or None if the command was cut off. Peaks of resident memory
    are summed over processes. They and the own CPU time lack what came after the last poll."""

    status: int | None
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    own_cpu_seconds: float
    own_peak_bytes: int


@dataclass
class Watched(Measured):
    stdout: str
    stderr: str


@dataclass
class Seen:
    is_own: bool = False
    polls: int = 0
    cpu_seconds: float = 0
    peak_bytes: int = 0


def children(pid: int) -> Iterator[int]:
    with suppress(FileNotFoundError, ProcessLookupError):
        for task in os.listdir(f"/proc/{pid}/task"):
            with suppress(FileNotFoundError, ProcessLookupError):
                yield from map(int, Path(f"/proc/{pid}/task/{task}/children").read_text().split())


def descendants(pid: int, leaving_out: frozenset[int] = frozenset()) -> Iterator[int]:
    for child in children(pid):
        if child not in leaving_out:
            yield child
            yield from descendants(child)


def observe(pid: int, seen: Seen, own: str | None) -> None:
    clock = ctypes.c_int()
    # It may end at any moment.
    with suppress(OSError):
        if LIBC.clock_getcpuclockid(pid, ctypes.byref(clock)) == 0:
            seen.cpu_seconds = time.clock_gettime(clock.value)
        words = Path(f"/proc/{pid}/cmdline").read_text(errors="replace").replace("\0", " ")
        _, is_alive, rest = Path(f"/proc/{pid}/status").read_bytes().partition(b"VmHWM:")
        if is_alive and words:
            seen.is_own = bool(own and re.search(own, words))
            seen.peak_bytes = int(rest.split()[0]) * 1024
            seen.polls += 1


def end_all(root: subprocess.Popen[bytes], others: frozenset[int]) -> None:
    """Each orphan becomes this process's child, in whatever session or group it has put itself."""
    while pids := [*descendants(os.getpid(), others)]:
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        root.wait()
        for pid in set(children(os.getpid())).intersection(pids):
            os.waitpid(pid, 0)


def reaped_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def watch(
    command: Sequence[str | Path],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    own: str | None = None,
    limit_s: float = float("inf"),
    poll_s: float = 0.05,
) -> Watched:
    """`own` is a pattern for the command lines of the profiler's own processes."""
    if not Path("/proc/thread-self/children").exists():
        sys.exit("this kernel does not list a process's children; it lacks CONFIG_PROC_CHILDREN")
    LIBC.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    others = frozenset(children(os.getpid()))
    processes: dict[int, Seen] = {}
    has_ended = False
    with (
        tempfile.TemporaryFile("w+", errors="replace") as stdout,
        tempfile.TemporaryFile("w+", errors="replace") as stderr,
    ):
        cpu_before, start = reaped_cpu_seconds(), time.perf_counter()
        root = subprocess.Popen(
            command,
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
        ending = os.pidfd_open(root.pid)
        try:
            seconds = 0.0
            while not has_ended and seconds < limit_s:
                has_ended = bool(select.select([ending], [], [], poll_s)[0])
                seconds = time.perf_counter() - start
                for pid in descendants(os.getpid(), others):
                    observe(pid, processes.setdefault(pid, Seen()), own)
        finally:
            os.close(ending)
            end_all(root, others)
        stdout.seek(0)
        stderr.seek(0)
        owned = [each for each in processes.values() if each.is_own]
        # Between its fork and its exec, a passing helper shows the memory of its parent.
        lasting = [each for each in processes.values() if each.is_own or each.polls > 1]
        return Watched(
            status=root.returncode if has_ended else None,
            seconds=seconds,
            cpu_seconds=reaped_cpu_seconds() - cpu_before,
            peak_bytes=sum(each.peak_bytes for each in lasting),
            own_cpu_seconds=sum(each.cpu_seconds for each in owned),
            own_peak_bytes=sum(each.peak_bytes for each in owned),
            stdout=stdout.read(),
            stderr=stderr.read(),
        )
