"""Checks the speed-ups that findings predict, by making each fix.

It profiles a program that has the fault, and then times that and its fixed twin without boundby,
in turns. The status is 1 if a finding is missing, or its prediction is off by more than 15%.
"""

import argparse
import os
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path

from runs import BUILD, plain, profiled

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


def judge(fix: Fix, rounds: int) -> bool:
    env = dict(os.environ)
    if fix.is_simulated:
        env["LD_LIBRARY_PATH"] = str(BUILD / "gpusim")
    command = [sys.executable, str(Path(__file__).with_name(f"faults_{fix.program}.py")), fix.kind]
    predictions, before, after = [], [], []
    for _ in range(rounds):
        findings = profiled([*command, "faulty"], env).report["findings"]
        predictions += [each["speedup"] for each in findings if each["kind"] == fix.kind][:1]
        before.append(plain([*command, "faulty"], env).printed)
        after.append(plain([*command, "fixed"], env).printed)

    row = f"{fix.kind:17}{'simulated' if fix.is_simulated else 'real':11}{fix.change:26}"
    if len(predictions) < rounds or None in predictions:
        print(f"{row}not predicted in every round: FAILED", flush=True)
        return False
    predicted = statistics.median(predictions)
    measured = statistics.median(before) / statistics.median(after)
    error = measured / predicted - 1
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
