"""What counting calls adds to the CPU time of calls.py, beside cProfile and the bare hooks.

Each figure is the least of many short rounds, which leaves out a busy machine's noise but keeps
the sampler's share. Fails if boundby adds half as much as cProfile, or more.
Usage: call_counts.py [PYTHON...]
"""

import sys
import tempfile
from pathlib import Path

import runs

CALLS = 100_000
REPEATS = 3
LIMIT = 0.5

# What each way runs first. The last four install a hook that does nothing.
SET_UPS = {
    "alone": "",
    "cProfile": "import cProfile; cProfile.Profile().enable()",
    "--count-calls": "",
    "boundby.cprofile": "import boundby.cprofile; boundby.cprofile.Profile().enable()",
    "profile function": "hooks.use_profile_function()",
    "evaluator": "hooks.use_evaluator()",
    "monitoring": "monitor('PY_START', 'PY_RETURN')",
    "with built-ins": "monitor('PY_START', 'PY_RETURN', 'CALL')",
}

PROGRAM = """
import ctypes, sys, time
sys.path[:0] = sys.argv[2:]
import calls
hooks = ctypes.PyDLL(sys.argv[1])
def monitor(*names):
    if not hasattr(sys, "monitoring"):
        sys.exit(print("null"))
    hooks.make_callback.restype = ctypes.py_object
    events = [getattr(sys.monitoring.events, name) for name in names]
    sys.monitoring.use_tool_id(4, "bench")
    for event in events:
        sys.monitoring.register_callback(4, event, hooks.make_callback(ctypes.py_object(None)))
    sys.monitoring.set_events(4, sum(events))
def one_round():
    start = time.thread_time_ns()
    calls.with_calls({calls}), calls.inlined({calls})
    return time.thread_time_ns() - start
{set_up}
print(min(one_round() for _ in range(10)) / {calls})
"""

SWITCHING = """
import sys, time
sys.path.insert(0, sys.argv[1])
import boundby.cprofile
profile, times = boundby.cprofile.Profile(), [time.perf_counter()]
profile.enable(), profile.disable(), times.append(time.perf_counter())
for _ in range(10_000):
    profile.enable(), profile.disable()
times.append(time.perf_counter()), profile.create_stats(), times.append(time.perf_counter())
first, again, read = (end - start for start, end in zip(times, times[1:]))
print(f"first enable() {first * 1e3:.0f} ms, then with disable() {again * 1e2:.0f} us;",
      f"create_stats() {read * 1e3:.0f} ms")
"""


def ns_per_call(python: Path, way: str, hooks: Path) -> float | None:
    program = PROGRAM.format(calls=CALLS, set_up=SET_UPS[way])
    folders = runs.WORKLOADS, runs.BUILD / "python"
    command: runs.Command = [python, "-c", program, hooks, *folders]
    run = runs.profiled(command, options=[way]) if way.startswith("--") else runs.plain(command)
    ns: float | None = run.printed
    return ns


def measure(python: Path, hooks: Path) -> bool:
    least: dict[str, float] = {}
    for way in [*SET_UPS] * REPEATS:
        if (ns := ns_per_call(python, way, hooks)) is not None:
            least[way] = min(ns, least.get(way, ns))
    added = least["cProfile"] - least["alone"]
    shares = {way: (least[way] - least["alone"]) / added for way in least}
    cells = [f"{shares[way]:.0%}" if way in shares else "" for way in [*SET_UPS][2:]]
    name = python.parents[1].name
    print("|", " | ".join([name, f"{least['alone']:.0f} ns", f"+{added:.0f} ns", *cells]), "|")
    return max(shares["--count-calls"], shares["boundby.cprofile"]) < LIMIT


def main() -> None:
    installed = sorted((runs.ROOT / "build/pythons").glob("*/bin/python3"))
    pythons = [Path(each) for each in sys.argv[1:]] or installed or [Path(sys.executable)]
    print("| Python |", " | ".join(SET_UPS), "|")
    print("|---" * (len(SET_UPS) + 1) + "|")
    with tempfile.TemporaryDirectory() as folder:
        hooks = Path(folder, "hooks.so")
        runs.plain(["cc", "-O2", "-shared", "-fPIC", runs.ROOT / "bench/call_hooks.c", "-o", hooks])
        are_cheap = [measure(python, hooks) for python in pythons]
    for python in pythons:
        printed = runs.plain([python, "-c", SWITCHING, runs.BUILD / "python"]).stdout
        print(f"{python.parents[1].name}: {printed}", end="")
    if not all(are_cheap):
        sys.exit(f"counting added {LIMIT:.0%} of cProfile's cost, or more")


if __name__ == "__main__":
    main()
