"""Measures what profiling costs, and fails if a limit is missed.

Identical runs differ by several per cent on most machines, so a wall-clock ratio cannot show a
cost of 1%. The limit is on the time taken from the thread instead: the cost of a sample, kernel
entry included, and of timing a module or an operator, each times its rate. Wall ratios stand
beside a control that shows the noise.
"""

import argparse
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from figures import Figure, show
from runs import (
    BUILD,
    ROOT,
    SIMULATED,
    WORKLOADS,
    Command,
    ProfiledRun,
    Run,
    plain,
    profiled,
    recorder_usage,
)

PROGRAMS: dict[str, Command] = {
    "calls.py": [WORKLOADS / "calls.py"],
    "calls.py beside 200 idle threads": [ROOT / "bench/crowded.py", "200", WORKLOADS / "calls.py"],
    "train.py": [WORKLOADS / "train.py"],
    "A transformer": [ROOT / "tests/programs/models/reference.py", "transformer"],
}
GAPS = BUILD / "bench/gaps"
RATE_HZ = 250
FEW_STEPS, MANY_STEPS = 200, 800


@dataclass
class Pair:
    plain: Run
    profiled: ProfiledRun


def pairs(command: Command, rounds: int, env: Mapping[str, str] | None = None) -> Iterator[Pair]:
    """Each side goes first in turn, so that a machine's drift favours neither."""
    for index in range(rounds):
        if index % 2:
            yield Pair(profiled=profiled(command, env), plain=plain(command, env))
        else:
            yield Pair(plain=plain(command, env), profiled=profiled(command, env))


def handler_us(run: ProfiledRun) -> float:
    quality = run.report["quality"]
    return float(quality["sampling_ns"] / quality["samples"] / 1e3)


def samples_per_second(run: ProfiledRun) -> float:
    """Of all threads together, as though the one that the run waits for took every sample."""
    return float(run.report["quality"]["samples"] / run.report["run"]["wall_ns"] * 1e9)


def gap_us(quiet: Run, interrupted: Run, per_second: float) -> float:
    """What one interruption adds to the time that gaps.c loses anyway."""
    return float((interrupted.printed["lost_ns"] - quiet.printed["lost_ns"]) / per_second / 1e3)


def kernel_cost(rounds: int) -> Figure:
    costs = []
    for _ in range(rounds):
        quiet, timed = plain([GAPS]), plain([GAPS, str(RATE_HZ)])
        costs.append(gap_us(quiet, timed, timed.printed["signals"]))
    return Figure("kernel: timer, delivery and return", "µs", costs)


def cross_check(rounds: int) -> Iterator[Figure]:
    """The last figure should be near the sum of the kernel's and the handler's."""
    runs = list(pairs([GAPS], rounds))
    whole = [gap_us(each.plain, each.profiled, samples_per_second(each.profiled)) for each in runs]
    yield Figure("handler, by its own clock", "µs", [handler_us(each.profiled) for each in runs])
    yield Figure("both, by the gaps under boundby", "µs", whole)


def hook_costs(rounds: int) -> dict[str, Figure]:
    """By the key of the report that counts their calls."""
    runs = list(pairs([sys.executable, ROOT / "bench/calls_torch.py"], rounds))

    def added(name: str) -> list[float]:
        return [(each.profiled.printed[name] - each.plain.printed[name]) / 1e3 for each in runs]

    operator = Figure("added to an operator", "µs", added("operator"))
    module = Figure("added to a module's call", "µs", added("module"), limit=2)
    return {"layers": module, "operators": operator, "ranges": operator}


def hooks_percent(run: ProfiledRun, hooks: dict[str, Figure]) -> float:
    """Of the loop alone, as though no step were thinned out and loaders had no workers."""
    calls = {key: sum(each["calls"] for each in run.report[key] or []) for key in hooks}
    return float(sum(calls[key] * hooks[key].median for key in hooks) / run.printed["total"] / 1e4)


def workload(
    command: Command, rounds: int, kernel_us: float, hooks: dict[str, Figure]
) -> Iterator[Figure]:
    runs, ratios, controls = [], [], []
    for each in pairs(command, rounds):
        base = each.plain.printed["total"]
        runs.append(each.profiled)
        ratios.append(each.profiled.printed["total"] / base)
        controls.append(plain(command).printed["total"] / base)
    taken = [(handler_us(run) + kernel_us) * samples_per_second(run) / 1e4 for run in runs]
    usage = recorder_usage(command)
    yield Figure("handler, per sample", "µs", [handler_us(run) for run in runs], aim=10)
    yield Figure("samples", "/s", [samples_per_second(run) for run in runs])
    yield Figure("taken from the thread, with kernel", "%", taken, limit=2, aim=1)
    if runs[0].report["layers"]:
        both = [each + hooks_percent(run, hooks) for each, run in zip(taken, runs, strict=True)]
        yield Figure("the same, with layers and operators", "%", both, limit=3, aim=1)
    yield Figure("wall time, profiled over plain", "x", ratios)
    yield Figure("wall time, plain over plain", "x", controls)
    yield Figure("recorder's CPU", "% core", [100 * usage.cores], aim=3)
    yield Figure("recorder's peak memory", "MB", [usage.peak_bytes / 1e6], aim=100)
    yield Figure("profile", "MB", [run.profile_bytes / 1e6 for run in runs])


def steady_training() -> Iterator[Figure]:
    """By the difference of two runs, which leaves out what is spent once on imports and symbols."""
    few, many = (
        recorder_usage([sys.executable, WORKLOADS / "train.py", "--steps", str(steps)])
        for steps in (FEW_STEPS, MANY_STEPS)
    )
    seconds = many.seconds - few.seconds
    cores = (many.cores * many.seconds - few.cores * few.seconds) / seconds
    growth = (many.profile_bytes - few.profile_bytes) / 1e6 / seconds * 60
    yield Figure("recorder's CPU", "% core", [100 * cores], aim=3)
    yield Figure("recorder's peak memory", "MB", [many.peak_bytes / 1e6], aim=100)
    yield Figure("profile", "MB/min", [growth], aim=1)


def tiny_model(work: str, rounds: int) -> Figure:
    runs = pairs([sys.executable, ROOT / "bench/tiny_model.py", work], rounds)
    added = [100 * (each.profiled.printed / each.plain.printed - 1) for each in runs]
    return Figure(f"added to a step of {work}", "%", added, aim=5)


def added_time(code: str, rounds: int, limit: float, aim: float) -> Figure:
    command = [sys.executable, "-c", code]
    plain(command)  # Fills the page cache.
    added = [each.profiled.seconds - each.plain.seconds for each in pairs(command, rounds)]
    return Figure(f"python -c '{code}'", "s", added, limit, aim)


def launch_cost(rounds: int) -> Figure:
    added = []
    for each in pairs([sys.executable, ROOT / "bench/launches.py"], rounds, SIMULATED):
        if not each.profiled.report["gpu"]["kernels_with_launch"]:
            sys.exit("boundby recorded no launch, so their cost is unknown")
        added.append((each.profiled.printed - each.plain.printed) / 1e3)
    return Figure("added to a launch, 40 frames deep", "µs", added, aim=1.5)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7, help="runs behind each median")
    rounds = parser.parse_args().rounds
    print(f"Median and range of {rounds} rounds, on Python {sys.version.split()[0]}.")
    # Noise comes in bursts, which many short runs outvote.
    kernel = kernel_cost(3 * rounds)
    holds = show("One sample of a C loop", [kernel, *cross_check(3 * rounds)])
    hooks = hook_costs(rounds)
    holds &= show("PyTorch", [hooks["layers"], hooks["operators"]])
    for name, arguments in PROGRAMS.items():
        holds &= show(
            name, workload([sys.executable, *arguments], rounds, max(kernel.median, 0), hooks)
        )
    holds &= show("train.py, once it has started", steady_training())
    holds &= show(
        "Ten 8-wide layers", (tiny_model(work, rounds) for work in ("training", "inference"))
    )
    holds &= show(
        "Added to start and end together",
        [
            added_time("pass", rounds, limit=0.5, aim=0.1),
            added_time("import torch", rounds, limit=1.5, aim=0.7),
        ],
    )
    holds &= show(
        "GPU (simulated driver: leaves out the cost of NVIDIA's CUPTI)", [launch_cost(rounds)]
    )
    return not holds


if __name__ == "__main__":
    sys.exit(main())
