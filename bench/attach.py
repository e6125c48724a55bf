"""Measures what `attach` at 100 Hz takes from a running program, and fails above 2%.

The method is overhead.py's: the cost of a sample, the kernel's part included, times its rate. The
recorder times the copy that it makes while it holds a thread. holds.c sees the whole of a hold from
inside, so the difference between the two is the kernel's part.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from figures import Figure, show
from overhead import handler_us, samples_per_second
from runs import BOUNDBY, BUILD, ROOT, WORKLOADS, Command, ProfiledRun, plain

RATE_HZ = 100
LIMIT_PERCENT = 2


@dataclass
class AttachedRun(ProfiledRun):
    recorder_cores: float


def attached(command: Command) -> AttachedRun:
    """From just after its start to its end."""
    with tempfile.TemporaryDirectory() as folder:
        profile = Path(folder, "run.boundby")
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as program:
            before = os.times()
            options = ["--quiet", "--rate", str(RATE_HZ)]
            plain([BOUNDBY, "attach", str(program.pid), *options, "-o", profile])
            after, seconds = os.times(), time.perf_counter() - start
            stdout, _ = program.communicate()
        cpu = after.children_user + after.children_system
        cpu -= before.children_user + before.children_system
        report = plain([BOUNDBY, "report", profile, "--json"]).printed
        return AttachedRun(seconds, stdout, report, profile.stat().st_size, cpu / seconds)


def kernel_cost(rounds: int) -> Figure:
    runs = [attached([BUILD / "bench/holds", "1"]) for _ in range(rounds)]
    costs = [
        (run.printed["lost_ns"] - run.report["quality"]["sampling_ns"]) / run.printed["holds"] / 1e3
        for run in runs
    ]
    return Figure("kernel: stopping and resuming", "µs", costs)


def workload(idle_threads: int, rounds: int, kernel_us: float) -> Iterator[Figure]:
    crowd = [ROOT / "bench/crowded.py", str(idle_threads)]
    command: Command = [sys.executable, *map(str, crowd), WORKLOADS / "calls.py"]
    runs, ratios, controls = [], [], []
    for _ in range(rounds):
        runs.append(attached(command))
        base = plain(command).printed["total"]
        ratios.append(runs[-1].printed["total"] / base)
        controls.append(plain(command).printed["total"] / base)
    taken = [(handler_us(run) + kernel_us) * samples_per_second(run) / 1e4 for run in runs]
    yield Figure("copying, per sample", "µs", [handler_us(run) for run in runs])
    yield Figure("samples", "/s", [samples_per_second(run) for run in runs])
    yield Figure("taken from the thread, with kernel", "%", taken, limit=LIMIT_PERCENT)
    yield Figure("wall time, attached over plain", "x", ratios)
    yield Figure("wall time, plain over plain", "x", controls)
    yield Figure("recorder's CPU", "% core", [100 * run.recorder_cores for run in runs])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7, help="runs behind each median")
    rounds = parser.parse_args().rounds
    print(f"Median and range of {rounds} rounds, on Python {sys.version.split()[0]}.")
    kernel = kernel_cost(rounds)
    holds = show("One hold of a C loop", [kernel])
    for idle_threads in (0, 200):
        title = f"calls.py with {idle_threads} idle threads"
        holds &= show(title, workload(idle_threads, rounds, kernel.median))
    return not holds


if __name__ == "__main__":
    sys.exit(main())
