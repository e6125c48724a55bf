"""Measures merging and reporting on a job of many ranks. Fails if a limit is missed.

Two ranks of a real PyTorch job are recorded. Copies of the punctual one, and one of the late one,
become the job's ranks, eight to a host. Each host's clock is off by up to a minute, and each
collective ends up to 50 µs apart. The answer is checked against what was planted.
"""

import argparse
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

from figures import tell
from runs import BOUNDBY, Command, Cost, cost_of, plain

MOST_SECONDS = 60
MOST_MB = 1000
# Of ten times the ranks. The margin is for sorting, and for noise.
MOST_GROWTH = 12
MOST_CLOCK_ERROR_US = 1000

JOB = Path(__file__).with_name("ranks_job.py")
RANKS_PER_HOST = 8


def record(folder: Path, steps: int) -> list[Path]:
    command: Command = [BOUNDBY, "run", "--quiet", "-o", folder / "%r.boundby", sys.executable, JOB]
    env = os.environ | {"WORLD_SIZE": "2", "GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    ranks = [
        subprocess.Popen([*command, folder / "store", str(steps)], env=env | {"RANK": str(rank)})
        for rank in range(2)
    ]
    if any([each.wait() for each in ranks]):  # noqa: C419 (both must be waited for)
        sys.exit("the job failed")
    return [folder / f"{rank}.boundby" for rank in range(2)]


def skew_ns(rank: int) -> int:
    host = rank // RANKS_PER_HOST
    return random.Random(host).randrange(60 * 10**9) if host else 0


def generate(folder: Path, models: list[Path], count: int, late: int) -> None:
    folder.mkdir()
    jitter = random.Random(0)
    for rank in range(count):
        path = shutil.copy(models[rank == late], folder / f"{rank}.boundby")
        with closing(sqlite3.connect(path, isolation_level=None)) as database:
            database.create_function("jitter", 0, lambda: jitter.randrange(50_000))
            database.executescript(f"""
                PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN;
                UPDATE recordings SET host = 'node{rank // RANKS_PER_HOST}',
                                      started_at_ns = started_at_ns + {skew_ns(rank)};
                UPDATE processes SET rank = {rank};
                UPDATE ranks SET world_size = {count};
                UPDATE collectives SET end_ns = end_ns + jitter();
                COMMIT""")


def check(ranks: Any, count: int, late: int) -> bool:
    if (ranks["straggler"], len(ranks["rows"])) != (late, count):
        sys.exit(f"rank {late} of {count} was late, but the report says: {ranks['text']}")
    if ranks["differences"][0]["source"].strip() != "rebalance()":
        sys.exit(f"the report names another line than the planted one: {ranks['text']}")
    errors = [row["clock"]["skew_ns"] - skew_ns(row["rank"]) for row in ranks["rows"]]
    error_us = (max(errors) - min(errors)) / 1e3
    return tell("the clocks' largest error", error_us, "µs", MOST_CLOCK_ERROR_US)


def measure(models: list[Path], count: int) -> tuple[Cost, bool]:
    """The cost of merging and then reporting, and whether the answer is right."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, job, late = Path(scratch, "ranks"), Path(scratch, "job.boundby"), count * 2 // 3
        generate(folder, models, count, late)
        size = sum(each.stat().st_size for each in folder.iterdir())
        print(f"{count:,} ranks, whose profiles have {size / 1e6:,.0f} MB", flush=True)
        parts = {
            "merge": cost_of([BOUNDBY, "merge", folder, "-o", job, "--quiet"]),
            "report --by rank": cost_of([BOUNDBY, "report", job, "--by", "rank"]),
        }
        for name, part in parts.items():
            tell(name, part.seconds, f"s ({part.cpu_seconds:.2f} of CPU)")
            tell("  its peak of memory", part.peak_mb, "MB")
        tell("the merged profile", job.stat().st_size / 1e6, "MB")
        report = plain([BOUNDBY, "report", job, "--json"]).printed
    total = Cost(
        seconds=sum(part.seconds for part in parts.values()),
        stdout="",
        cpu_seconds=sum(part.cpu_seconds for part in parts.values()),
        peak_mb=max(part.peak_mb for part in parts.values()),
    )
    return total, check(report["ranks"], count, late)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--ranks",
        type=int,
        default=1024,
        help="and then ten times as many; TMPDIR needs about 25 MB for each of these (%(default)s)",
    )
    parser.add_argument("--steps", type=int, default=100, help="of each rank (%(default)s)")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        models = record(Path(folder), options.steps)
        usual, holds = measure(models, options.ranks)
        holds &= tell("both, one after the other", usual.seconds, "s", MOST_SECONDS)
        holds &= tell("the higher peak", usual.peak_mb, "MB", MOST_MB)
        large, is_right = measure(models, 10 * options.ranks)
    holds &= tell("CPU time grew", large.cpu_seconds / usual.cpu_seconds, "times", MOST_GROWTH)
    holds &= tell("memory grew", large.peak_mb / usual.peak_mb, "times", MOST_GROWTH)
    return int(not (holds and is_right))


if __name__ == "__main__":
    sys.exit(main())
