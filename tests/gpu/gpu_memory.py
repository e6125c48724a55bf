"""What --memory must tell of a device, on hardware and on the simulated driver alike."""

import subprocess
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Any

from gpu_checks import Check, expect, expect_at_least, function
from gpu_machine import PROGRAMS, Machine, Unavailable
from gpu_survey import require

MIB = 1 << 20


@cache
def bare_cache(build: Path) -> IO[bytes]:
    """The library of cache.cpp, for as long as this process lives."""
    if not (spec := find_spec("torch")) or not spec.origin:
        raise Unavailable("torch is not installed")
    torch, library = Path(spec.origin).parent, NamedTemporaryFile(suffix=".so")  # noqa: SIM115
    if not (torch / "lib/libc10_cuda.so").exists():
        raise Unavailable("this build of torch has no CUDA allocator")
    # PyTorch's own CUDA packages lack the compiler's headers, which the build has.
    cuda = [
        each for root in (torch.parent, build / "cuda") for each in root.glob("nvidia/*/include")
    ]
    headers = [f"-I{each}" for each in (torch / "include", *cuda)]
    linking = [f"-L{torch}/lib", f"-Wl,-rpath,{torch}/lib", "-lc10_cuda", "-lc10"]
    command = ["g++", "-std=c++20", "-shared", "-fPIC", *headers, PROGRAMS / "cache.cpp", *linking]
    subprocess.run([*command, "-o", library.name], check=True)
    return library


def track(machine: Machine, *args: object, env: dict[str, str] | None = None) -> Any:
    run = machine.profile("--memory", PROGRAMS / "memory.py", *args, env=env)
    print(run.stderr)
    expect("lost records", run.report["quality"]["lost_memory_records"], 0)
    return run


def track_cache(machine: Machine, name: str) -> Any:
    if not machine.simulator:
        return track(machine, name)
    libraries = f"{machine.simulator}:{machine.simulator}/runtime"
    library = bare_cache(machine.simulator.parent)
    return track(machine, name, library.name, env={"LD_LIBRARY_PATH": libraries})


def expect_peaks(run: Any) -> dict[str, Any]:
    (device,) = run.report["memory"]["devices"]
    expect("allocated at the peak", device["peak_allocated_bytes"], run.printed["allocated"])
    expect("reserved at the peak", device["peak_reserved_bytes"], run.printed["reserved"])
    expect_at_least("taken from the driver", device["peak_driver_bytes"], run.printed["reserved"])
    return device


def findings(run: Any) -> dict[str, Any]:
    return {each["kind"]: each for each in run.report["findings"] if not each["cause"]}


def three_kinds_of_memory(machine: Machine) -> None:
    run = track(machine, "three_kinds")
    for name, host, gpu in (
        ("hold_on_device", 0, 200),
        ("pass_through", 0, 50),
        ("touch", 100, 0),
        ("map_untouched", 1024, 0),
    ):
        expect(f"MiB of {name} on the host", round(function(run, name)["peak_bytes"] / MIB), host)
        expect(f"bytes of {name} on the GPU", function(run, name)["gpu_peak_bytes"], gpu * MIB)
    (device,) = run.report["memory"]["devices"]
    expect("the driver's peak", device["peak_driver_bytes"], 250 * MIB)
    expect("the cache's peak", device["peak_allocated_bytes"], None)
    refusal = device["out_of_memory"]
    expect("refused", (refusal["function"], refusal["requested_bytes"]), ("ask_too_much", 1 << 40))
    expect("live by then", [each["bytes"] for each in refusal["live"]], [200 * MIB])
    expect("findings", list(findings(run)), ["gpu_out_of_memory"])


def leak_in_the_cache(machine: Machine) -> None:
    run = track_cache(machine, "cache_leaks")
    expect("refusal", expect_peaks(run)["out_of_memory"], None)
    for name, mebibytes in ("weights", 300), ("activations", 64), ("result", 100):
        expect(f"bytes of {name}", function(run, name)["gpu_peak_bytes"], mebibytes * MIB)
    (leak,) = (each for each in run.report["memory"]["leaks"] if each["device"] == 0)
    expect("the leak's caller", leak["caller"]["function"], "result")
    expect("leaked", leak["bytes"], 100 * MIB, within=0.05)


def fragmented_cache(machine: Machine) -> None:
    run = track_cache(machine, "cache_in_pieces")
    expect("the request was refused", run.printed["is_refused"], True)
    refusal = expect_peaks(run)["out_of_memory"]
    expect("requested", refusal["requested_bytes"], 200 * MIB)
    expect("reserved by then", refusal["reserved_bytes"], 900 * MIB)
    expect("live by then", [each["bytes"] for each in refusal["live"]], [run.printed["live"]])
    expect("findings", list(findings(run)), ["gpu_out_of_memory", "fragmentation"])


def torch_memory(settings: str) -> Check:
    def check(machine: Machine) -> None:
        require(machine, "torch")
        run = track(machine, "torch_training", env={"PYTORCH_CUDA_ALLOC_CONF": settings})
        expect_peaks(run)
        layers = {each["name"]: each["gpu_peak_bytes"] for each in run.report["layers"]}
        print("layers:", layers)
        expect_at_least("bytes of the model", layers["Net"], run.printed["allocated"] / 10)
        expect("leaks", run.report["memory"]["leaks"], [])
        expect("findings", findings(run), {})

    return check


MEMORY_CHECKS: dict[str, Check] = {
    **{
        check.__name__: check
        for check in (three_kinds_of_memory, leak_in_the_cache, fragmented_cache)
    },
    "torch_memory": torch_memory("expandable_segments:False"),
    "torch_expandable_memory": torch_memory("expandable_segments:True"),
}
