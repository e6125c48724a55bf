"""Measures what --flops costs, and fails above 10% of a plain run or if BLAS beats the ceiling.

The times are those that each program prints of its own work. A control shows the noise.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

from figures import Figure, show
from runs import BOUNDBY, WORKLOADS, Command, plain, profiled

PROGRAMS: dict[str, tuple[Command, Callable[[Any], float]]] = {
    "fused.py": (
        [WORKLOADS / "fused.py", "4000000", "30"],
        lambda printed: sum(each["seconds"] for each in printed.values()),
    ),
    "train.py": ([WORKLOADS / "train.py"], lambda printed: printed["total"]),
}

PRODUCT = """
import timeit, numpy
a, b = numpy.random.default_rng(0).random((2, 3000, 3000))
print(2 * 3000**3 / min(timeit.repeat(lambda: a @ b, number=1, repeat=3)))
"""


def cost(command: Command, seconds: Callable[[Any], float], rounds: int) -> Iterator[Figure]:
    """Each profiled run is compared with the plain ones on either side of it."""
    ratios, controls = [], []
    before = seconds(plain(command).printed)
    for _ in range(rounds):
        counted = profiled(command, options=["--flops"])
        if not counted.report["flops"]["total"]:
            sys.exit("boundby counted no FLOPs, so their cost is unknown")
        after = seconds(plain(command).printed)
        ratios.append(2 * seconds(counted.printed) / (before + after))
        controls.append(after / before)
        before = after
    yield Figure("--flops over plain", "x", ratios, limit=1.1)
    yield Figure("plain over plain", "x", controls)


def ceiling() -> Iterator[Figure]:
    run = profiled([sys.executable, "-c", PRODUCT], options=["--flops"])
    peak = run.report["flops"]["ceilings"]["cpu"]["fp64"]
    yield Figure(f"FP64 ceiling, {peak['source']}", "GFLOP/s", [peak["all_cores"] / 1e9])
    yield Figure("BLAS over the ceiling", "x", [run.printed / peak["all_cores"]], limit=1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="runs behind each median")
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as cache:
        os.environ["XDG_CACHE_HOME"] = cache
        measuring = plain([BOUNDBY, "ceilings"])
        print(f"{measuring.stdout}Measured in {measuring.seconds:.1f} s.")
        holds = show("A large matrix product", ceiling())
        for name, (arguments, seconds) in PROGRAMS.items():
            holds &= show(name, cost([sys.executable, *arguments], seconds, rounds))
    return not holds


if __name__ == "__main__":
    sys.exit(main())
