"""Events as the PyTorch profiler writes them. Times are microseconds."""

import json

PID = MAIN = 100
BACKWARD = 101

A100 = {
    "id": 0,
    "name": "NVIDIA A100",
    "computeMajor": 8,
    "computeMinor": 0,
    "warpSize": 32,
    "numSms": 108,
    "maxThreadsPerMultiprocessor": 2048,
    "regsPerMultiprocessor": 65536,
    "sharedMemPerMultiprocessor": 167936,
}


def span(category, name, start, length, args=None, pid=PID, tid=MAIN):
    event = {"ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid}
    return {**event, "ts": start, "dur": length, "args": args or {}}


def frame(name, start, length, **place):
    return span("python_function", name, start, length, **place)


def annotation(name, start, length, **place):
    return span("user_annotation", name, start, length, **place)


def operator(name, start, length, args=None, **place):
    return span("cpu_op", name, start, length, args, **place)


def call(name, start, length, correlation, category="cuda_runtime", **place):
    return span(category, name, start, length, {"correlation": correlation}, **place)


def work(category, name, start, length, correlation, args=None, device=0, stream=7):
    args = {"device": device, "stream": stream, "correlation": correlation, **(args or {})}
    return span(category, name, start, length, args, device, stream)


def kernel(name, start, length, correlation, args=None, **place):
    return work("kernel", name, start, length, correlation, args, **place)


def launched(name, start, correlation, length=10, **place):
    """A launch of 5 µs, and its kernel 10 µs after that began."""
    return [
        call("cudaLaunchKernel", start, 5, correlation, **place),
        kernel(name, start + 10, length, correlation),
    ]


def memory(time, args):
    return {"ph": "i", "name": "[memory]", "pid": PID, "tid": MAIN, "ts": time, "args": args}


def training(steps=3):
    """Each step of 1 ms loads for 400 µs, copies 4 kB, runs a kernel of 300 µs and waits for it."""
    events = [frame("train.py(1): <module>", 0, 1000 * steps)]
    for step in range(steps):
        at, id = 1000 * step, 10 * step
        copy = "Memcpy HtoD (Pinned -> Device)"
        events += [
            annotation(f"ProfilerStep#{step + 5}", at, 1000),
            annotation("enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", at, 400),
            operator("aten::stack", at + 100, 200),
            operator("aten::copy_", at + 400, 20),
            call("cudaMemcpyAsync", at + 405, 5, id + 1),
            work("gpu_memcpy", copy, at + 420, 10, id + 1, {"bytes": 4096}),
            frame("nn.Module: Linear_0", at + 500, 100),
            frame("modèle.py(7): forward", at + 501, 98),
            operator("aten::mm", at + 510, 80, {"Input Dims": [[2, 3], [3, 4]]}),
            *launched("gemm", at + 580, id + 2, 300),
            call("cudaDeviceSynchronize", at + 600, 290, id + 3),
        ]
    return events


def document(events, **top):
    return {"schemaVersion": 1, "deviceProperties": [A100], "traceEvents": events, **top}


def write(path, events, **top):
    path.write_text(json.dumps(document(events, **top), ensure_ascii=False), encoding="utf-8")
    return path
