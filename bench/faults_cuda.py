"""CUDA programs with one fault each, and their fixes. They need only the simulated driver."""

import ctypes as c
from collections.abc import Callable
from functools import partial
from typing import Any

from faults import compute, main

US, MS = 1000, 1_000_000
STEPS = 150
NON_BLOCKING = 1

driver = c.CDLL("libcuda.so.1")


def check(status: Any, function: Any, arguments: Any) -> Any:
    if status:
        raise RuntimeError(f"{function.__name__} failed with {status}")


def bind(name: str, *args: object) -> Callable[[], object]:
    """Calling the result adds no Python frame, so its time lands on the caller's line."""
    function = getattr(driver, name)
    function.errcheck = check
    return partial(function, *args)


def create(name: str, *args: object) -> c.c_void_p:
    handle = c.c_void_p()
    bind(name, c.byref(handle), *args)()
    return handle


def kernel(ns: int, stream: c.c_void_p | None = None, name: str = "") -> Callable[[], object]:
    """The simulated driver has a kernel of every name, and `spin` in it gives it a duration."""
    function = create(
        "cuModuleGetFunction", create("cuModuleLoadData", b""), f"{name}spin".encode()
    )
    parameters = (c.POINTER(c.c_uint64) * 1)(c.pointer(c.c_uint64(ns)))
    return bind("cuLaunchKernel", function, 1, 1, 1, 32, 1, 1, 0, stream, parameters, None)


def order(first: c.c_void_p | None, then: c.c_void_p | None) -> Callable[[], object]:
    event = create("cuEventCreate", 0)
    record, await_it = (
        bind("cuEventRecord", event, first),
        bind("cuStreamWaitEvent", then, event, 0),
    )
    return lambda: (record(), await_it())


wait = bind("cuCtxSynchronize")


def tiny_kernels(fixed: bool) -> None:
    """The fix replays each step as a CUDA graph."""
    stream = create("cuStreamCreate", 0)
    launch = kernel(15 * US, stream)

    def step() -> None:
        for _ in range(200):
            compute(40e-6)
            launch()  # finding: tiny_kernels

    run: Callable[[], object] = step
    if fixed:
        graph = c.c_void_p()
        bind("cuStreamBeginCapture_v2", stream, 0)()
        step()
        bind("cuStreamEndCapture", stream, c.byref(graph))()
        executable = create("cuGraphInstantiateWithFlags", graph, c.c_ulonglong(0))
        run = bind("cuGraphLaunch", executable, stream)
    for _ in range(STEPS):
        run()
        wait()


def sync_in_loop(fixed: bool) -> None:
    """The fix reads the loss once, at the end."""
    launch, size = kernel(5 * MS), c.c_size_t(4)
    read_loss = bind("cuMemcpyDtoH_v2", c.byref(c.c_float()), create("cuMemAlloc_v2", size), size)
    for step in range(STEPS):
        compute(0.004)
        launch()
        if not fixed or step == STEPS - 1:
            read_loss()  # finding: sync_in_loop


def pageable_copies(fixed: bool) -> None:
    """The fix pins the batch, and copies it on a stream of its own."""
    launch, size = kernel(5 * MS), c.c_size_t(40_000_000)
    stream = create("cuStreamCreate", NON_BLOCKING) if fixed else None
    host = create("cuMemAllocHost_v2", size) if fixed else c.create_string_buffer(size.value)
    upload = bind("cuMemcpyHtoDAsync_v2", create("cuMemAlloc_v2", size), host, size, stream)
    await_upload = order(stream, None)
    for _ in range(STEPS):
        upload()  # finding: pageable_copies
        if fixed:
            await_upload()
        launch()
    wait()


def small_copies(fixed: bool) -> None:
    """The fix copies the rows together."""
    launch, rows, row_bytes = kernel(4 * MS), 400, 256
    size = c.c_size_t(rows * row_bytes if fixed else row_bytes)
    host, device = create("cuMemAllocHost_v2", size), create("cuMemAlloc_v2", size)
    upload = bind("cuMemcpyHtoD_v2", device, host, size)
    for _ in range(STEPS):
        for _ in range(1 if fixed else rows):
            upload()  # finding: small_copies
        launch()
        wait()


def default_stream(fixed: bool) -> None:
    """The fix gives the second kernel a created stream too."""
    first, third = (kernel(3 * MS, create("cuStreamCreate", 0)) for _ in range(2))
    second = kernel(3 * MS, create("cuStreamCreate", 0) if fixed else None)
    for _ in range(STEPS):
        first()
        second()  # finding: default_stream
        third()
        wait()


def allocation(fixed: bool) -> None:
    """The fix keeps one pinned buffer."""
    launch, host = kernel(5 * MS), c.c_void_p()
    allocate = bind("cuMemAllocHost_v2", c.byref(host), c.c_size_t(16_000_000))
    release = bind("cuMemFreeHost", host)
    for step in range(STEPS):
        if not fixed or step == 0:
            allocate()  # finding: allocation
        launch()
        if not fixed or step == STEPS - 1:
            release()  # finding: allocation


def exposed_comm(fixed: bool) -> None:
    """The fix reduces each layer's gradients beside the next layer's kernel."""
    stream = create("cuStreamCreate", NON_BLOCKING) if fixed else None
    backward = kernel(5 * MS)
    all_reduce = kernel(4 * MS, stream, "ncclDevKernel_AllReduce_Sum_f32_RING_LL_")
    await_gradients = order(None, stream)
    for _ in range(STEPS):
        backward()
        await_gradients()
        all_reduce()  # finding: exposed_comm
    wait()


def fp32_products(fixed: bool) -> None:
    """The fix picks a tensor-core kernel. The simulator cannot tell how much faster that is."""
    name = "sm80_xmma_gemm_f32f32_tf32f32_f32_nn_n_" if fixed else "ampere_sgemm_128x64_nn_"
    multiply = kernel(5 * MS, name=name)
    for _ in range(STEPS):
        multiply()  # finding: fp32_products
    wait()


def throttled(fixed: bool) -> None:
    """The fault is the machine's: see GPUSIM_CLOCK_PERCENT."""
    launch = kernel(5 * MS)
    for _ in range(STEPS):
        launch()  # finding: throttled
        wait()


if __name__ == "__main__":
    bind("cuInit", 0)()
    bind("cuCtxSetCurrent", create("cuDevicePrimaryCtxRetain", 0))()
    main(
        tiny_kernels,
        sync_in_loop,
        pageable_copies,
        small_copies,
        default_stream,
        allocation,
        exposed_comm,
        fp32_products,
        throttled,
    )
