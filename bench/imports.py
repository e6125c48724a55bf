"""Measures how fast, and in how much memory, a large trace is imported. Fails if a limit is missed.

The trace is generated in the PyTorch profiler's own layout, with stacks, modules, shapes and memory
events. Speed is by CPU time, the kernel's included, which other programs disturb least.
"""

import argparse
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from runs import BOUNDBY, Cost, cost_of

LEAST_MB_PER_SECOND = 100
MOST_MB_OF_MEMORY = 300

LAYERS = 200
LAYER_US = 150
STEP_US = LAYERS * LAYER_US
KERNEL = (
    "void at::native::vectorized_elementwise_kernel<4, at::native::BinaryFunctor<c10::BFloat16, "
    "c10::BFloat16, c10::BFloat16, at::native::binary_internal::MulFunctor<float> >, "
    "std::array<char*, 3ul> >(int, at::native::BinaryFunctor<c10::BFloat16>, "
    "std::array<char*, 3ul>)"
)


def span(category: str, name: str, start: int, length: int, args: str, row: str = "") -> str:
    """@STEP@ and @ID@ stand for the leading digits of times and ids, which each step fills in."""
    row = row or '"pid": 4242, "tid": 4242'
    return f"""  {{
    "ph": "X", "cat": "{category}", "name": "{name}", {row},
    "ts": @STEP@{start:05}.250, "dur": {length}.125,
    "args": {{
      {args}
    }}
  }},
"""


def flow(phase: str, start: int, correlation: str) -> str:
    return f"""  {{
    "ph": "{phase}", "id": {correlation}, "pid": 4242, "tid": 4242, "ts": @STEP@{start:05}.250,
    "cat": "ac2g", "name": "ac2g"
  }},
"""


def operators(layer: int, start: int) -> str:
    width = 1024 + 64 * (layer % 16)
    args = (
        '"External id": 18434,"Record function id": 0, "Concrete Inputs": ["", ""], '
        '"Input type": ["c10::BFloat16", "c10::BFloat16"], '
        f'"Input Strides": [[{width}, 1], [1, {width}]], '
        f'"Input Dims": [[8944, {width}], [{width}, 1024]], "Ev Idx": 1'
    )
    memory = f"""  {{
    "ph": "i", "cat": "cpu_instant_event", "s": "t", "name": "[memory]",
    "pid": 4242, "tid": 4242,
    "ts": @STEP@{start + 45:05}.715,
    "args": {{
      "Total Reserved": 2629828608, "Total Allocated": {10**9 + 512 * layer}, "Bytes": 512, \
"Addr": 137877174353920, "Device Id": 0, "Device Type": 1, "Ev Idx": 4187
    }}
  }},
"""
    spans = [("aten::linear", 20, 100), ("aten::t", 22, 10), ("aten::mm", 40, 70)]
    return "".join(span("cpu_op", n, start + at, ns, args) for n, at, ns in spans) + memory


def frames(layer: int, start: int) -> str:
    names = [
        f"nn.Module: Linear_{layer}",
        "torch/nn/modules/module.py(1743): _call_impl",
        "torch/nn/modules/linear.py(124): forward",
        "<built-in function linear>",
    ]
    args = '"Python parent id": 107, "Python id": 108, "Ev Idx": 6744'
    return "".join(
        span("python_function", name, start + 2 * depth, 140 - 4 * depth, args)
        for depth, name in enumerate(names)
    )


def launch(layer: int, start: int) -> str:
    correlation = f"@ID@{layer:03}"
    kernel = (
        f'"External id": 1, "queued": 0, "device": 0, "context": 1, "stream": 7, '
        f'"correlation": {correlation}, "registers per thread": 32, "shared memory": 0, '
        '"blocks per SM": 67.757576, "warps per SM": 271.030304, "grid": [8944, 1, 1], '
        '"block": [128, 1, 1], "est. achieved occupancy %": 100'
    )
    call = f'"External id": 1, "cbid": 211, "correlation": {correlation}'
    return (
        span("kernel", KERNEL, start + 75, 60, kernel, '"pid": 0, "tid": 7')
        + flow("f", start + 75, correlation)
        + span("cuda_runtime", "cudaLaunchKernel", start + 60, 8, call)
        + flow("s", start + 60, correlation)
    )


def write_trace(path: Path, size: int) -> int:
    """Returns the number of kernels. As in a real trace, each kind of event has its own section."""
    sections = [
        "".join(make(layer, layer * LAYER_US) for layer in range(LAYERS))
        for make in (operators, frames, launch)
    ]
    sections[0] += span("user_annotation", "ProfilerStep#@ID@", 0, STEP_US, '"Ev Idx": 0')
    steps = max(1, size // sum(map(len, sections)))
    with path.open("w") as out:
        out.write('{\n  "schemaVersion": 1,\n  "traceEvents": [\n')
        for section in sections:
            for step in range(1, steps + 1):
                out.write(
                    section.replace("@STEP@", f"{14286257 + step}").replace("@ID@", f"{step}")
                )
        out.write('  {"name": "Record Window End", "ph": "i", "ts": 0}\n  ]\n}\n')
    return steps * LAYERS


def measure(trace: Path, kernels: int) -> Cost:
    profile = trace.with_name("trace.boundby")
    cost = cost_of([BOUNDBY, "import", trace, "-o", profile, "--quiet"])
    with closing(sqlite3.connect(profile)) as database:
        (joined,) = database.execute("SELECT sum(calls) FROM gpu_time WHERE thread_id").fetchone()
    if joined != kernels:
        sys.exit(f"the profile has {joined} kernels with their launch, not {kernels}")
    return cost


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--megabytes",
        type=int,
        default=2000,
        help="the trace's size; TMPDIR needs room for one and a half times that (%(default)s)",
    )
    parser.add_argument("--runs", type=int, default=3, help="the best counts (%(default)s)")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, "trace.json")
        kernels = write_trace(trace, options.megabytes * 10**6)
        megabytes = trace.stat().st_size / 1e6
        runs = [measure(trace, kernels) for _ in range(options.runs)]
    speed = megabytes / min(each.cpu_seconds for each in runs)
    memory = max(each.peak_mb for each in runs)
    print(f"Importing a PyTorch trace of {megabytes:.0f} MB, with {kernels:,} kernels")
    print(f"  {'speed':<36}{speed:9.0f} MB/s    at least {LEAST_MB_PER_SECOND}")
    print(f"  {'peak memory':<36}{memory:9.0f} MB      at most {MOST_MB_OF_MEMORY}")
    return int(speed < LEAST_MB_PER_SECOND or memory > MOST_MB_OF_MEMORY)


if __name__ == "__main__":
    sys.exit(main())
