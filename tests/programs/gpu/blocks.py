"""Records three blocks of itself, the first of which starts CUDA only if asked to.

Prints each block's report as JSON, with what CUPTI answered a client that came afterwards.
It needs libcuda.so.1, and boundby and tests/workloads on PYTHONPATH.
Usage: blocks.py early|late
"""

import ctypes as c
import json
import sys
import threading

import boundby
from gpu import MS, call, context, launch, launch_heavy, launch_light, set_up, wait

NON_BLOCKING = 1
side_stream = c.c_void_p()


def start_cuda() -> None:
    set_up()
    call("cuStreamCreate", c.byref(side_stream), NON_BLOCKING)


def on_another_thread() -> None:
    call("cuCtxSetCurrent", context)
    launch(2 * MS, side_stream)


def work() -> None:
    """It leaves its last kernel running."""
    thread = threading.Thread(target=on_another_thread)
    thread.start()
    thread.join()
    for _ in range(5):
        with boundby.region("pair"):
            launch_light()
            launch_heavy()
        wait()
    launch(50 * MS)


def subscribe_as_another_client() -> int:
    with open("/proc/self/maps") as maps:
        cupti = c.CDLL(next(line.split()[-1] for line in maps if "libcupti" in line))
    subscriber, callback = c.c_void_p(), c.CFUNCTYPE(None)(lambda: None)
    status: int = cupti.cuptiSubscribe(c.byref(subscriber), callback, None)
    cupti.cuptiUnsubscribe(subscriber)
    return status


def main(when: str) -> None:
    if when == "early":
        start_cuda()
    found = []
    for _ in range(3):
        with boundby.profile("block.boundby", quiet=True) as run:
            if not side_stream:
                start_cuda()
            work()
        launch(MS)
        wait()
        found.append({"report": run.report(), "subscription": subscribe_as_another_client()})
    print(json.dumps(found))


if __name__ == "__main__":
    main(sys.argv[1])
