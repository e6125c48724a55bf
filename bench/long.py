"""Measures a flood of GPU records, and a day's profile. Fails if a limit is missed.

The flood is real launches on the simulated driver; each makes two records, of its call and of its
kernel. The day is generated, and played through the recorder's own reduce stage and writer. Each is
also run at a tenth of its length, to show how time and memory grow.
"""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from figures import tell
from runs import BOUNDBY, BUILD, SIMULATED, Command, Cost, cost_of, plain, profiled, recorder_usage

RECORDS_A_SECOND = 500_000
RECORDS_PER_LAUNCH = 2
DEFAULT_MAX_SIZE = 1 << 30
MOST_SUMMARY_SECONDS = 2

# At ten times the length. Each leaves a fifth for noise.
LINEAR = 12
FLAT = 1.2


def median_cost(command: Command) -> Cost:
    costs = [cost_of(command) for _ in range(3)]
    middle = statistics.median(cost.seconds for cost in costs)
    return next(cost for cost in costs if cost.seconds == middle)


def flood(rate: int, seconds: float) -> Command:
    return [BUILD / "bench/flood", str(rate // RECORDS_PER_LAUNCH), str(seconds)]


def measure_intake(rate: int, seconds: float) -> bool:
    print(f"{rate:,} GPU records a second for {seconds:g} s")
    run = profiled(flood(rate, seconds), SIMULATED)
    launches, gpu = run.printed["launches"], run.report["gpu"]
    reached = launches * RECORDS_PER_LAUNCH / run.printed["seconds"]
    lost = run.report["quality"]["lost_gpu_records"]
    holds = tell("the program's lag behind that rate", max(1 - reached / rate, 0) * 100, "%", 1)
    holds &= tell("records lost", lost, "", 0)
    holds &= tell("launches without a kernel", abs(launches - gpu["kernels_with_launch"]), "", 0)
    return holds & tell("the profile", run.profile_bytes / 1e6, "MB", DEFAULT_MAX_SIZE // 10**6)


def measure_recorder(rate: int, seconds: float) -> bool:
    print(f"The recorder at {rate:,} records a second, for {seconds / 10:g} s and {seconds:g} s")
    short, long = (
        recorder_usage(flood(rate, each), ["--max-size", "32M"], SIMULATED)
        for each in (seconds / 10, seconds)
    )
    tell("its CPU in the long run", long.cores * 100, "% of a core")
    tell("its memory", long.peak_bytes / 1e6, "MB")
    holds = tell("growth of its CPU time", 10 * long.cores / short.cores, "times", LINEAR)
    return holds & tell("growth of its memory", long.peak_bytes / short.peak_bytes, "times", FLAT)


def is_exact(profile: Path, played: dict[str, int]) -> bool:
    report = plain([BOUNDBY, "report", profile, "--json"]).printed
    reported = {
        "wall_ns": sum(report["causes"].values()),
        "steps": report["steps"]["count"],
        "launches": report["gpu"]["kernels_with_launch"],
        "kernel_ns": report["gpu"]["kernel_ns"],
    }
    return tell("totals that differ", sum(played[k] != v for k, v in reported.items()), "", 0)


def measure_profile(events: int, max_size: int) -> tuple[dict[str, Cost], bool]:
    with tempfile.TemporaryDirectory() as folder:
        profile = Path(folder, "day.boundby")
        profile.touch()
        writing = cost_of([BUILD / "bench/generate", profile, str(events), str(max_size)])
        played = writing.printed
        print(f"A profile of {played['events']:,} events in {played['wall_ns'] / 3600e9:.1f} hours")
        holds = tell("its largest size", played["largest_bytes"] / 2**20, "MiB", max_size / 2**20)
        holds &= is_exact(profile, played)
        report: Command = [BOUNDBY, "report", profile]
        costs = {
            "writing it": writing,
            "the summary": median_cost(report),
            "its last ten minutes": median_cost([*report, "--from", "-10m"]),
            "the page": cost_of([*report, "--html", "-"]),
        }
    for what, cost in costs.items():
        most = MOST_SUMMARY_SECONDS if what == "the summary" else None
        holds &= tell(what, cost.seconds, f"s ({cost.peak_mb:.0f} MB)", most)
    return costs, holds


def measure_day(events: int, max_size: int) -> bool:
    short, holds = measure_profile(events // 10, max_size)
    long, long_holds = measure_profile(events, max_size)
    print("Growth from the first to the second")
    for what in long:
        cpu = long[what].cpu_seconds / short[what].cpu_seconds
        holds &= tell(f"{what}: CPU time", cpu, "times", LINEAR)
        holds &= tell(f"{what}: memory", long[what].peak_mb / short[what].peak_mb, "times", LINEAR)
    # Thinning takes some memory of its own, and the short run never comes to that.
    writing = long["writing it"]
    growth = writing.peak_mb * 1e6 / writing.printed["halfway_bytes"]
    holds &= tell("writing's memory in its second half", growth, "times", FLAT)
    return holds and long_holds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["intake", "recorder", "day"])
    parser.add_argument("--rate", type=int, default=RECORDS_A_SECOND, help="(%(default)s)")
    parser.add_argument("--seconds", type=float, default=90, help="of a flood (%(default)s)")
    parser.add_argument("--events", type=int, default=10**8, help="of the day (%(default)s)")
    parser.add_argument("--max-size", type=int, default=DEFAULT_MAX_SIZE, help="in bytes")
    options = parser.parse_args()
    parts: dict[str, Callable[[], bool]] = {
        "intake": lambda: measure_intake(options.rate, options.seconds),
        "recorder": lambda: measure_recorder(options.rate // 5, options.seconds),
        "day": lambda: measure_day(options.events, options.max_size),
    }
    outcomes = [measure() for name, measure in parts.items() if options.only in (None, name)]
    return int(not all(outcomes))


if __name__ == "__main__":
    sys.exit(main())
