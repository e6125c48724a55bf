"""Measures what `--memory` costs, beside Memray and Scalene, and fails if a limit is missed.

Each figure is the time that the program measures of its own work, over that of a plain run next to
it. The control pairs two plain runs, and so shows the noise.
"""

import argparse
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from figures import Figure, show
from peer.attempts import attempt
from peer.programs import PEERS_PYTHON, Needs, Program
from peer.tools import MEMRAY, PLAIN, SCALENE, memray
from runs import WORKLOADS, Command, plain, profiled, recorder_usage

PEER_LIMIT_S = 20


@dataclass
class Workload:
    script: Path
    arguments: Command
    limit: float
    rounds: int
    needs: Needs = Needs.PYTHON


WORKS = [
    Workload(WORKLOADS / "allocations.py", ["8"], limit=1.10, rounds=21),
    Workload(WORKLOADS / "train.py", [], limit=1.05, rounds=7, needs=Needs.TORCH),
]
PEERS = [
    MEMRAY,
    replace(
        MEMRAY,
        name="Memray, objects and native stacks",
        launcher=memray("--trace-python-allocators", "--native"),
    ),
    SCALENE,
]


def ours(work: Workload, rounds: int) -> Iterator[Figure]:
    command = [sys.executable, work.script, *work.arguments]
    plain(command)  # Fills the page cache.
    ratios, controls = [], []
    for index in range(rounds):
        # The plain run in the middle serves both, and each side goes first in turn.
        if index % 2:
            run, base, control = (
                profiled(command, options=["--memory"]),
                plain(command),
                plain(command),
            )
        else:
            control, base, run = (
                plain(command),
                plain(command),
                profiled(command, options=["--memory"]),
            )
        if not run.report["memory"]["peak_allocated_bytes"]:
            sys.exit("boundby recorded no allocation, so their cost is unknown")
        ratios.append(run.printed["total"] / base.printed["total"])
        controls.append(control.printed["total"] / base.printed["total"])
    yield Figure("boundby run --memory", "x", ratios, work.limit)
    yield Figure("plain over plain", "x", controls)
    usage = recorder_usage(command, ["--memory"])
    yield Figure("recorder's CPU", "% core", [100 * usage.cores])
    yield Figure("recorder's peak memory", "MB", [usage.peak_bytes / 1e6])


def peers(work: Workload) -> Iterator[Figure | str]:
    """One run each, since they differ from a plain run by far more than the noise."""
    program = Program(work.script.name, work.script, work.arguments, work.needs, PEER_LIMIT_S)
    for peer in PEERS:
        base, run = attempt(PLAIN, program), attempt(peer, program)
        if base.work_seconds and run.work_seconds:
            yield Figure(peer.name, "x", [run.work_seconds / base.work_seconds])
        else:
            yield f"  {peer.name:<36}{run.trouble or base.trouble}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, help="runs behind each median")
    chosen = parser.parse_args().rounds
    if not PEERS_PYTHON.exists():
        sys.exit("Memray and Scalene are missing; `make bench` installs them")
    holds = True
    for work in WORKS:
        rounds = chosen or work.rounds
        holds &= show(
            f"{work.script.name}: median and range of {rounds} rounds", ours(work, rounds)
        )
        for row in peers(work):
            print(row, flush=True)
    return not holds


if __name__ == "__main__":
    sys.exit(main())
