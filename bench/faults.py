"""What the programs with known faults share.

Each fault is a function that takes `fixed`. A comment `# finding: KIND` marks each line that the
finding may name.
"""

import json
import sys
import time
from collections.abc import Callable

Fault = Callable[[bool], None]


def compute(seconds: float) -> None:
    """Runs Python for as long with a profiler as without."""
    deadline = time.perf_counter() + seconds
    while time.perf_counter() < deadline:
        sum(i * i for i in range(50))


def main(*faults: Fault) -> None:
    """Prints the seconds that the fault took, without the program's start-up."""
    by_name = {fault.__name__: fault for fault in faults}
    if len(sys.argv) != 3 or sys.argv[1] not in by_name or sys.argv[2] not in ("faulty", "fixed"):
        sys.exit(f"Usage: {sys.argv[0]} {'|'.join(by_name)} faulty|fixed")
    start = time.perf_counter()
    by_name[sys.argv[1]](sys.argv[2] == "fixed")
    print(json.dumps(time.perf_counter() - start))
