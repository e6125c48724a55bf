"""A nightly job: parse a day's web log, list the slowest pages, then archive the log.

It takes a few seconds, and reading it does not tell which step to fix. Try:

    boundby run examples/log_digest.py
"""

import gzip
import random
import socket
import statistics
import threading
import time
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

PAGES = ("/", "/cart", "/checkout", "/login", "/search")
PART_BYTES = 128 * 1024
ACKNOWLEDGED = b"+"


@dataclass
class Request:
    time: datetime
    page: str
    milliseconds: float


def make_log(lines: int) -> str:
    rng = random.Random(1)
    return "".join(
        f"01/Mar/2025:{i * 24 // lines:02}:{i // 60 % 60:02}:{i % 60:02} "
        f"{page} {rng.expovariate(0.1) * len(page):.1f}\n"
        for i, page in enumerate(rng.choices(PAGES, k=lines))
    )


def parse(line: str) -> Request:
    stamp, page, milliseconds = line.split()
    return Request(datetime.strptime(stamp, "%d/%b/%Y:%H:%M:%S"), page, float(milliseconds))


def slowest_pages(requests: list[Request]) -> list[tuple[float, str]]:
    times = defaultdict(list)
    for request in requests:
        times[request.page].append(request.milliseconds)
    return sorted(((statistics.median(each), page) for page, each in times.items()), reverse=True)


def serve_storage(connection: socket.socket) -> None:
    """Stands in for a storage service, 60 ms away."""
    while connection.recv(PART_BYTES):
        time.sleep(0.06)
        connection.send(ACKNOWLEDGED)


def upload(archive: bytes, storage: socket.socket) -> None:
    for start in range(0, len(archive), PART_BYTES):
        storage.send(archive[start : start + PART_BYTES])
        storage.recv(len(ACKNOWLEDGED))
        time.sleep(0.025)  # The service limits the rate of requests.


def main() -> None:
    storage, far_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
    threading.Thread(target=serve_storage, args=(far_end,), daemon=True).start()

    log = make_log(200_000)
    requests = [parse(line) for line in log.splitlines()]
    for milliseconds, page in slowest_pages(requests)[:3]:
        print(f"{page:<10} {milliseconds:5.1f} ms")
    archive = gzip.compress(log.encode())
    upload(archive, storage)
    print(f"Archived {len(requests):,} requests in {len(archive) // 1024:,} KiB.")


if __name__ == "__main__":
    main()
