"""Plain Python programs with one fault each, and their fixes."""

import gc as collector
import hashlib
import os
from collections.abc import Callable
from threading import Thread

from faults import compute, main


def gc(fixed: bool) -> None:
    """The fix switches the collector off while records that all survive are built."""
    if fixed:
        collector.disable()
    for _ in range(4):
        records = []
        for number in range(100_000):
            records.append([[number], {"tags": []}])  # finding: gc
        compute(0.2)


def share_out(work: Callable[[int], None], total: int, count: int) -> None:
    threads = [Thread(target=work, args=(total // count,)) for _ in range(count)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def gil(fixed: bool) -> None:
    """Threads cannot run Python side by side, so the fix does without them."""

    def add_squares(count: int) -> None:
        total = 0
        for number in range(count):  # finding: gil
            total += number * number  # finding: gil

    share_out(add_squares, 12_000_000, 1 if fixed else 4)


def oversubscribed(fixed: bool) -> None:
    """Hashing releases the GIL. The fix starts fewer threads than there are cores."""
    block = bytes(8 << 20)
    cores = len(os.sched_getaffinity(0))

    def hash_blocks(count: int) -> None:
        for _ in range(count):
            hashlib.sha512(block)  # finding: oversubscribed

    share_out(hash_blocks, 24 * cores, max(cores - 1, 1) if fixed else 6 * cores)


if __name__ == "__main__":
    main(gc, gil, oversubscribed)
