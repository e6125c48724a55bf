"""Measures the page of a profile with ten million events. Fails if a limit is missed.

The profile is recorded from a program with steps, hundreds of launching lines and kernels, and four
streams, on the simulated driver. A view is usable once Chromium has drawn it, counted from the
start of loading the file.
"""

import argparse
import re
import sqlite3
import statistics
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

from figures import tell
from runs import BOUNDBY, ROOT, SIMULATED, plain

sys.path.append(str(ROOT / "tests/e2e"))
from browser import Tab, chromium

MOST_PAGE_MB = 20
MOST_TIMELINE_MB = 12
MOST_SECONDS = 2

LAYERS = 500
COUNT_EVENTS = "SELECT " + " + ".join(
    f"(SELECT ifnull(max(rowid), 0) FROM {kind}_events)" for kind in ("thread", "api", "gpu")
)

# It runs until its own profile has enough, since a busy machine may lose records.
PROGRAM = """
import ctypes as c, itertools, random, sqlite3, sys, boundby, gpu
gpu.set_up()
def load(name):
    module, kernel = c.c_void_p(), c.c_void_p()
    gpu.call("cuModuleLoadData", c.byref(module), gpu.PTX.replace(b"spin", name))
    gpu.call("cuModuleGetFunction", c.byref(kernel), module, name)
    return kernel
kernels = [load(b"kernel_%d" % number) for number in range(200)]
streams = [gpu.new_stream() for _ in range(4)]
duration = c.c_uint64()
parameters = (c.c_void_p * 1)(c.addressof(duration))
def launch(layer):
    duration.value = int(random.uniform(500, 1000) * (1 + layer % 13))
    gpu.driver.cuLaunchKernel(
        kernels[layer % 200], 1 + layer, 1, 1, 128, 1, 1, 0, streams[layer % 4], parameters, None)
{layers}
def forward():
{calls}
profile = sqlite3.connect(sys.argv[1], timeout=60)
for step in itertools.count(1):
    if step % 100 == 0 and profile.execute({count!r}).fetchall()[0][0] >= {events}:
        break
    if step > {events} // 100:
        sys.exit("the profile does not grow")
    gpu.prepare(0.02 if step % 997 == 500 else 0.0005)
    forward()
    gpu.wait()
    boundby.step()
"""

# Resolves in the frame after the one that drew the view, with the milliseconds since the request.
WHEN_DRAWN = """() => new Promise(function look(resolve) {
  const main = document.querySelector("main[data-view]");
  const isDrawn = main && !main.querySelector("canvas:not([width])");
  requestAnimationFrame(() => isDrawn ? resolve(performance.now()) : look(resolve));
})"""

# Milliseconds for each of twenty frames, in which all is in sight and the view moves.
WHILE_ZOOMING = """async () => {
  const canvas = document.querySelector("canvas[role=application]"), times = [];
  for (let i = 0; i < 20; i++) {
    const start = performance.now();
    canvas.dispatchEvent(new KeyboardEvent("keydown", {key: i % 2 ? "+" : "0"}));
    await new Promise(requestAnimationFrame);
    times.push(performance.now() - start);
  }
  return times;
}"""


def record(profile: Path, events: int) -> None:
    script = profile.with_name("program.py")
    script.write_text(
        PROGRAM.format(
            count=COUNT_EVENTS,
            events=events,
            layers="\n".join(f"def layer_{n}():\n    launch({n})" for n in range(LAYERS)),
            calls="\n".join(f"    layer_{n}()" for n in range(LAYERS)),
        )
    )
    plain(
        [BOUNDBY, "run", "--quiet", "-o", profile, "--", sys.executable, script, profile], SIMULATED
    )


def count_events(profile: Path) -> int:
    with closing(sqlite3.connect(profile)) as database:
        return int(database.execute(COUNT_EVENTS).fetchone()[0])


def seconds_to_open(browser: Any, page: Path, address: str) -> tuple[float, float]:
    """By the clock, and in CPU time of the tab's process, which other programs disturb less."""
    tab = Tab(browser, page)
    tab.page.goto(f"{tab.url}#{address}", wait_until="commit")
    seconds = tab.page.evaluate(WHEN_DRAWN) / 1000
    session = tab.page.context.new_cdp_session(tab.page)
    session.send("Performance.enable")
    metrics = {m["name"]: m["value"] for m in session.send("Performance.getMetrics")["metrics"]}
    tab.page.close()
    if tab.faults:
        sys.exit(f"#{address} failed: {tab.faults}")
    return seconds, metrics["ProcessTime"]


def measure(profile: Path, page: Path, runs: int) -> bool:
    tell("writing the page", plain([BOUNDBY, "report", profile, "--html", page]).seconds, "s")
    timeline = re.findall(r'id="payload-timeline">([^<]*)', page.read_text())[0]
    holds = tell("the page", page.stat().st_size / 1e6, "MB", MOST_PAGE_MB)
    holds &= tell("its timeline", len(timeline) / 1e6, "MB", MOST_TIMELINE_MB)
    with chromium() as browser:
        tab = Tab(browser, page)
        views = tab.views()
        notes = tab.visit("timeline").locator(".timeline-notes").all_inner_texts()
        frame_ms = statistics.median(tab.page.evaluate(WHILE_ZOOMING))
        tab.page.close()
        for address in (*views, "timeline?kernel=kernel_7", "timeline?cause=python"):
            times = [seconds_to_open(browser, page, address) for _ in range(runs)]
            seconds, cpu = map(statistics.median, zip(*times, strict=True))
            holds &= tell(f"opening #{address}", seconds, f"s ({cpu:.2f} of CPU)", MOST_SECONDS)
    tell("a frame with all in sight", frame_ms, "ms")
    print(f"  The timeline says: {' '.join(notes) or 'nothing of reduced detail'}")
    return holds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=10**7, help="at least (%(default)s)")
    parser.add_argument("--runs", type=int, default=3, help="the median counts (%(default)s)")
    parser.add_argument("--keep", type=Path, help="a folder for the profile, reused if it has one")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        profile = (options.keep or Path(scratch)) / "large.boundby"
        if not profile.exists():
            record(profile, options.events)
        if (events := count_events(profile)) < options.events:
            sys.exit(f"the profile has only {events:,} events")
        print(f"The page of a profile of {profile.stat().st_size / 1e6:.0f} MB, {events:,} events")
        return int(not measure(profile, profile.with_suffix(".html"), options.runs))


if __name__ == "__main__":
    sys.exit(main())
