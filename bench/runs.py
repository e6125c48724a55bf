"""Runs a command, plain or under boundby, and observes it from outside."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from process_tree import watch

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("BOUNDBY_BUILD", ROOT / "build")).resolve()
BOUNDBY = BUILD / "bin/boundby"
WORKLOADS = ROOT / "tests/workloads"
OWN_PROCESSES = f"^{re.escape(str(BOUNDBY))} "

# The environment in which a program finds the simulated driver, the workloads and the package.
SIMULATED = os.environ | {
    "LD_LIBRARY_PATH": str(BUILD / "gpusim"),
    "PYTHONPATH": f"{BUILD / 'python'}:{WORKLOADS}",
}

Command = Sequence[str | Path]


@dataclass
class Run:
    seconds: float
    stdout: str

    @property
    def printed(self) -> Any:
        return json.loads(self.stdout)


@dataclass
class ProfiledRun(Run):
    report: dict[str, Any]
    profile_bytes: int


@dataclass
class Cost(Run):
    cpu_seconds: float
    peak_mb: float


@dataclass
class Usage:
    cores: float
    peak_bytes: int
    seconds: float
    profile_bytes: int


def plain(command: Command, env: Mapping[str, str] | None = None) -> Run:
    start = time.perf_counter()
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - start
    if done.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    return Run(seconds, done.stdout)


def cost_of(command: Command) -> Cost:
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        stdout = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{' '.join(map(str, command))} failed")
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return Cost(time.perf_counter() - start, stdout, cpu_seconds, usage.ru_maxrss * 1024 / 1e6)


def size_of_files(folder: str) -> int:
    return sum(file.stat().st_size for file in Path(folder).iterdir())


def profiled(
    command: Command, env: Mapping[str, str] | None = None, options: Command = ()
) -> ProfiledRun:
    """Its seconds include the summary, which a user waits for too."""
    with tempfile.TemporaryDirectory() as folder:
        profile = Path(folder, "run.boundby")
        run = plain([BOUNDBY, "run", *options, "-o", profile, "--", *command], env)
        size = size_of_files(folder)
        report = plain([BOUNDBY, "report", profile, "--json"]).printed
    return ProfiledRun(run.seconds, run.stdout, report, size)


def recorder_usage(
    command: Command, options: Command = (), env: Mapping[str, str] | None = None
) -> Usage:
    """What boundby's own processes use, together, while they profile the command.

    Polling this often disturbs the run, so nothing else is measured on it.
    """
    with tempfile.TemporaryDirectory() as folder:
        whole = [BOUNDBY, "run", *options, "-o", Path(folder, "run.boundby"), "--", *command]
        run = watch(whole, env=env, own=OWN_PROCESSES, poll_s=0.01)
        size = size_of_files(folder)
    if run.status != 0:
        sys.exit(f"{' '.join(map(str, whole))} failed:\n{run.stderr}")
    return Usage(run.own_cpu_seconds / run.seconds, run.own_peak_bytes, run.seconds, size)
