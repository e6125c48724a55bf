"""Checks the speed-ups that findings predict, by making each fix.

It profiles a program that has the fault, and then times that and its fixed twin without boundby,
in turns. The status is 1 if a finding is missing, or its prediction is off by more than 15%.
"""

import argparse
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path

from runs import SIMULATED, ProfiledRun, plain, profiled

TOLERANCE = 0.15


@dataclass
class Fix:
    kind: str
    program: str
    change: str

    @property
    def is_simulated(self) -> bool:
        return self.program == "cuda"


FIXES = (
    Fix("data", "torch", "two loader workers"),
    Fix("gc", "python", "gc.disable()"),
    Fix("recompilation", "torch", "one padded shape"),
    Fix("tiny_kernels", "cuda", "a CUDA graph"),
    Fix("sync_in_loop", "cuda", "one read at the end"),
    Fix("pageable_copies", "cuda", "pinned, on a side stream"),
    Fix("small_copies", "cuda", "one copy a step"),
    Fix("default_stream", "cuda", "a created stream"),
    Fix("allocation", "cuda", "one buffer, kept"),
    Fix("exposed_comm", "cuda", "overlap with compute"),
)


def predict(run: ProfiledRun, kind: str) -> float | None:
    """A finding's speed-up is of the part that the verdict judges, which may include start-up. This
    takes the time that it saves from the part that the program times."""
    finding = next((each for each in run.report["findings"] if each["kind"] == kind), None)
    if not finding or not finding["speedup"]:
        return None
    judged = sum(run.report["verdict"]["causes"].values()) / 1e9
    left = run.printed - judged * (1 - 1 / finding["speedup"])
    return float(run.printed / left) if left > 0 else None


def judge(fix: Fix, rounds: int) -> bool:
    env = SIMULATED if fix.is_simulated else None
    command = [sys.executable, str(Path(__file__).with_name(f"faults_{fix.program}.py")), fix.kind]
    predictions, before, after = [], [], []
    for _ in range(rounds):
        if prediction := predict(profiled([*command, "faulty"], env), fix.kind):
            predictions.append(prediction)
        before.append(plain([*command, "faulty"], env).printed)
        after.append(plain([*command, "fixed"], env).printed)

    row = f"{fix.kind:17}{'simulated' if fix.is_simulated else 'real':11}{fix.change:26}"
    if len(predictions) < rounds:
        print(f"{row}not predicted in every round: FAILED", flush=True)
        return False
    predicted = statistics.median(predictions)
    measured = statistics.median(before) / statistics.median(after)
    error: float = measured / predicted - 1
    holds = abs(error) <= TOLERANCE
    print(
        f"{row}{predicted:8.2f}x{measured:9.2f}x{error:+8.0%}{'' if holds else '  FAILED'}",
        flush=True,
    )
    return holds


def main() -> int:
    kinds = [fix.kind for fix in FIXES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=", ".join(kinds))
    parser.add_argument("--rounds", type=int, default=3, help="of each, for medians (default: 3)")
    options = parser.parse_args()
    if unknown := set(options.kinds) - set(kinds):
        parser.error(f"no such finding: {', '.join(sorted(unknown))}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    print(f"{'finding':17}{'run':11}{'fix':26}{'predicted':>9}{'measured':>10}{'error':>8}")
    chosen = [fix for fix in FIXES if fix.kind in (options.kinds or kinds)]
    failures = sum(not judge(fix, options.rounds) for fix in chosen)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
