"""Prints the median nanoseconds of one kernel launch from 40 Python frames deep."""

import statistics
import time

from gpu import launch, set_up, wait

DEPTH = 40
BATCHES = 100
BATCH = 200  # Few enough never to fill the driver's queue.


def launch_ns(depth: int) -> float:
    if depth:
        return launch_ns(depth - 1)
    start = time.thread_time_ns()
    for _ in range(BATCH):
        launch(0)
    spent = time.thread_time_ns() - start
    wait()
    return spent / BATCH


if __name__ == "__main__":
    set_up()
    print(statistics.median(launch_ns(DEPTH) for _ in range(BATCHES)))
