"""Prints the nanoseconds that a module's call takes, and a recorded operator.

No module here has parameters, so nothing counts as a step and every call is timed.
"""

import json
import time
from collections.abc import Callable

import torch

CALLS = 50
BATCHES = 400


def least_ns(batch: Callable[[], object]) -> float:
    """The fastest batch is the one that no sample and no other program interrupted."""
    times = []
    for _ in range(BATCHES):
        start = time.perf_counter_ns()
        batch()
        times.append(time.perf_counter_ns() - start)
    return min(times) / CALLS


values = torch.ones(8)
modules = torch.nn.Sequential(*(torch.nn.Identity() for _ in range(CALLS - 1)))
costs = {
    "module": least_ns(lambda: modules(values)),
    "operator": least_ns(lambda: [values.tanh() for _ in range(CALLS)]),
}
print(json.dumps(costs))
