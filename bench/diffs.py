"""Measures how often `boundby diff` sees a change between equal runs, and finds a planted one.

The program spends a set CPU time on each of 300 lines, sleeps, and launches a simulated kernel.
With --fixed-work the lines do set work instead, so the machine's changing speed counts too.
Fails if false alarms are not rare, or if a planted change is mostly missed.
"""

import argparse
import itertools
import json
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from runs import BOUNDBY, SIMULATED, plain

MOST_FALSE_ALARMS = 0.1
LEAST_FOUND = 0.8
LINES = 300
TABLES = ("causes", "lines", "layers", "kernels")

# What each planted change does to the program, and the row that must show it.
PLANTS = {
    "a wait of 20% grows by 10%": ("0.005)", "0.0055)", "causes", "'sleep'"),
    "a new line takes 4%": ("pass  #", "NEW  #", "lines", "For a new line"),
    "a line of 12% grows by 50%": ("USUAL  #", "LONGER  #", "lines", "The large line"),
    "a kernel grows by 3%": ("launch(1_000_000)", "launch(1_030_000)", "kernels", "spin"),
}


def busy(microseconds: float, is_fixed_work: bool) -> str:
    if is_fixed_work:
        return f"sum(range({round(55 * microseconds)}))"
    return f"any(map((clock() + {microseconds:.1f}e-6).__lt__, iter(clock, 0)))"


def program(has_steps: bool, is_fixed_work: bool, plant: tuple[str, str] = ("", "")) -> str:
    lines = "".join(f"    {busy(35 + line / 10, is_fixed_work)}\n" for line in range(LINES))
    text = f"""
import time, boundby, gpu
clock = time.thread_time
gpu.set_up()
def work():
{lines}
for _ in range(150):
    work()
    USUAL  # The large line.
    pass  # For a new line.
    time.sleep(0.005)
    gpu.launch(1_000_000)
    gpu.wait()
    {"boundby.step()" if has_steps else ""}
""".replace(*plant)
    for name, microseconds in (("USUAL", 3000), ("LONGER", 4500), ("NEW", 1000)):
        text = text.replace(name, busy(microseconds, is_fixed_work))
    return text


def record(text: str, path: Path) -> Path:
    script = path.with_name("program.py")
    script.write_text(text)
    plain([BOUNDBY, "run", "--quiet", "-o", path, "--", sys.executable, script], SIMULATED)
    return path


def changes(old: Path, new: Path) -> dict[str, list[dict[str, Any]]]:
    diff = json.loads(plain([BOUNDBY, "diff", old, new, "--json"]).stdout)
    tables = {"total": [diff["total"]]} | {table: diff[table] for table in TABLES}
    return {name: [row for row in rows if not row["within_error"]] for name, rows in tables.items()}


def tally(what: str, outcomes: Iterable[bool]) -> float:
    results = list(outcomes)
    print(f"  {what:32} {sum(results):3} of {len(results)}", flush=True)
    return sum(results) / len(results)


def measure(has_steps: bool, is_fixed_work: bool, repeats: int, folder: Path) -> bool:
    versions = {"equal": program(has_steps, is_fixed_work)}
    for name, plant in PLANTS.items():
        versions[name] = program(has_steps, is_fixed_work, plant[:2])
    runs: dict[str, list[Path]] = {name: [] for name in versions}
    for turn in range(repeats):
        for number, (name, version) in enumerate(versions.items()):
            if name == "equal" or turn % 4 == 0:
                path = folder / f"{'step' if has_steps else 'run'}-{number}-{turn}.boundby"
                runs[name].append(record(version, path))

    print("Per step:" if has_steps else "Whole runs:")
    equal = [changes(*pair) for pair in itertools.combinations(runs["equal"], 2)]
    tally("false alarm in the total", (bool(each["total"]) for each in equal))
    tally("false alarm in a line", (bool(each["lines"]) for each in equal))
    holds = (
        tally("false alarm anywhere", (any(each.values()) for each in equal)) <= MOST_FALSE_ALARMS
    )
    for name, (_, _, table, part) in PLANTS.items():
        found = (
            any(part in str(row) and row["change_ns"] > 0 for row in changes(*pair)[table])
            for pair in itertools.product(runs["equal"], runs[name])
        )
        holds &= tally(name, found) >= LEAST_FOUND
    return holds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=12)
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the profiles")
    parser.add_argument("--fixed-work", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        held = [measure(steps, args.fixed_work, args.repeats, folder) for steps in (True, False)]
    sys.exit(not all(held))


if __name__ == "__main__":
    main()
