"""How well awaiting is estimated among many asyncio tasks, and what the recorder spends on that."""

import sys

from runs import WORKLOADS, profiled, recorder_usage

COUNTS = (100, 1000, 10_000, 100_000)
SECONDS = 10


def main() -> None:
    print(f"Python {sys.version.split()[0]}, {SECONDS} s each.")
    print(f"{'tasks':>8}{'crowd error':>14}{'lone error':>14}{'recorder cores':>17}")
    for count in map(int, sys.argv[1:]) if sys.argv[1:] else COUNTS:
        options = ["crowd", f"--seconds={SECONDS}", f"--tasks={count}"]
        command = [sys.executable, str(WORKLOADS / "tasks.py"), *options]
        run = profiled(command)
        found = {
            (task["name"], line["line"]): line["awaiting_ns"] / 1e9
            for task in run.report["tasks"]
            for line in task["lines"]
        }
        errors = {"client": 0.0, "keeper": 0.0}
        for name, _, line, seconds in run.printed:
            errors[name] = max(errors[name], abs(found.get((name, line), 0) / seconds - 1))
        cores = recorder_usage(command).cores
        print(f"{count:8,}{errors['client']:14.1%}{errors['keeper']:14.1%}{cores:17.2f}")


if __name__ == "__main__":
    main()
