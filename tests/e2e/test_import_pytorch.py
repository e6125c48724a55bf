"""What the events of a PyTorch profiler trace become."""

import json
import random

import kineto
import pytest
from imported import imported
from kineto import (
    BACKWARD,
    MAIN,
    annotation,
    call,
    frame,
    kernel,
    launched,
    memory,
    operator,
    span,
    work,
)

US = 1000


@pytest.fixture
def play(tmp_path):
    return lambda *events, **top: imported(kineto.write(tmp_path / "trace.json", events, **top))


def api_calls(profile):
    return {each["name"]: each["calls"] for each in profile.report["gpu"]["api"]}


def test_a_training_loop(play):
    profile = play(*kineto.training(steps=3))
    report = profile.report
    assert report["run"]["wall_ns"] == 3000 * US
    assert report["causes"]["data"] == 3 * 400 * US
    assert (report["gpu"]["kernel_ns"], report["gpu"]["copy_bytes"]) == (3 * 300 * US, 3 * 4096)
    assert report["gpu"]["launch_delay_ns"] == 3 * 10 * US
    assert profile.rows("SELECT number, start_ns, ns FROM steps") == [
        (5 + step, step * 1000 * US, 1000 * US) for step in range(3)
    ]
    assert profile.launch_of("gemm") == (
        ["<module>", "ProfilerStep", "forward", "aten::mm"],
        ["ProfilerStep", "Linear_0", "aten::mm"],
    )
    (layer,) = report["layers"]
    assert (layer["type"], layer["calls"], layer["gpu_ns"]) == ("Linear", 3, 3 * 300 * US)
    assert (profile.function("forward")["file"], profile.function("forward")["line"]) == (
        "modèle.py",
        7,
    )


def test_wall_time_is_the_steps_but_totals_cover_the_file(play):
    profile = play(
        span("Trace", "PyTorch Profiler (0)", 0, 9000, pid="Spans", tid="PyTorch Profiler"),
        kernel("before", 100, 50, 1),
        annotation("ProfilerStep#1", 1000, 500),
        annotation("ProfilerStep#2", 1500, 500),
        *launched("after", 3000, 2),
    )
    assert profile.rows("SELECT start_ns, wall_ns FROM recordings") == [(900 * US, 1000 * US)]
    assert profile.report["gpu"]["kernel_count"] == 2
    assert profile.report["gpu"]["kernels_with_launch"] == 1


def test_without_steps_wall_time_runs_over_the_real_events(play):
    profile = play(
        span("Trace", "PyTorch Profiler (0)", 0, 9000, pid="Spans", tid="PyTorch Profiler"),
        work("gpu_user_annotation", "forward", 0, 9000, 0),
        {"ph": "i", "name": "Record Window End", "pid": "", "tid": "", "ts": 9000},
        operator("aten::add", 1000, 100),
        operator("aten::add", 1400, 100),
    )
    assert profile.report["causes"] == {"native": 200 * US, "python": 300 * US}
    assert "unknown kinds" not in profile.notes


def test_the_format_of_2021(play):
    stack = (
        "/x/site-packages/torch/nn/functional.py(9): linear;net.py(5): forward;run.py(3): <module>"
    )
    place = {"device": 0, "stream": 7, "correlation": 1}
    profile = play(
        span("Operator", "ProfilerStep#1", 0, 200, {"Call stack": "p.py(1): step"}, tid="100"),
        span("Operator", "my phase", 0, 150, tid="100"),
        span("Operator", "aten::mm", 10, 50, {"Call stack": stack}, tid="100"),
        span("Runtime", "cudaLaunchKernel", 20, 5, {"correlation": 1}, tid="100"),
        span("Kernel", "instant", 30, 0, place, 0, "stream 7"),
        span("Memset", "Memset (Device)", 40, 1, {"bytes": 8}, 0, "stream 9"),
        span("Memcpy", "Memcpy DtoH (Device -> Pageable)", 50, 1, {"bytes": 4}, 0, "stream 9"),
    )
    assert profile.launch_of("instant") == (
        ["<module>", "forward", "linear", "aten::mm"],
        ["ProfilerStep", "my phase", "aten::mm"],
    )
    assert profile.thread_causes(MAIN) == {"native": 50 * US, "python": 150 * US}
    assert profile.rows("SELECT number FROM streams") == [(7,), (9,)]
    assert profile.report["gpu"]["copies"][0]["name"] == "Copy from device to pageable"
    assert profile.report["gpu"]["fill_bytes"] == 8


def test_the_autograd_profiler_without_kineto(tmp_path):
    event = {
        "name": "aten::mul",
        "ph": "X",
        "ts": 1.5,
        "dur": 2.5,
        "tid": 1,
        "pid": "CPU functions",
    }
    (tmp_path / "old.json").write_text(json.dumps([event]))
    assert imported(tmp_path / "old.json").report["causes"] == {"native": 2500}


def test_the_order_of_events_does_not_matter(play):
    events = kineto.training(steps=4)
    expected = play(*events).report
    random.Random(1).shuffle(events)
    actual = play(*events).report
    for key in ("causes", "speedups", "steps", "layers"):
        assert actual[key] == expected[key]


def test_an_annotation_may_begin_and_end_in_different_calls(play):
    profile = play(
        frame("train.py(1): main", 0, 1000),
        frame("torch/autograd/profiler.py(7): __enter__", 10, 20),
        annotation("phase", 20, 490),
        frame("train.py(9): inner", 100, 100),
        *launched("inside", 110, 1),
        frame("torch/autograd/profiler.py(8): __exit__", 500, 20),
        *launched("outside", 600, 2),
    )
    assert profile.launch_of("inside") == (["main", "phase", "inner"], ["phase"])
    assert profile.launch_of("outside") == (["main"], [])
    assert profile.rows("SELECT ns, calls FROM scope_time") == [(490 * US, 1)]


def test_counted_annotations_share_a_scope(play):
    names = ["batch 1", "batch 2", "train_step_3", "layer 1", "layer 2"]
    profile = play(*(annotation(name, 10 * at, 5) for at, name in enumerate(names)))
    calls = {each["name"]: each["calls"] for each in profile.report["ranges"]}
    assert calls == {"batch": 2, "train_step": 1, "layer 1": 1, "layer 2": 1}


@pytest.mark.parametrize(
    ("text", "name", "is_library"),
    [
        ("torch/nn/modules/linear.py(124): forward", "forward", 1),
        ("threading.py(10): run", "run", 1),
        ("<frozen os>(7): get", "get", 1),
        ("/env/lib/python3.12/site-packages/rare/x.py(1): f", "f", 1),
        ("torchlight/model (copy).py(3): f", "f", 0),
        ("<built-in function len>", "len", None),
        ("<built-in method item of Tensor object at 0x7f00>", "Tensor.item", None),
        ("<built-in method cat of type object at 0x7f00>", "cat", None),
    ],
)
def test_python_frames(play, text, name, is_library):
    assert play(frame(text, 0, 1)).rows(
        "SELECT name, is_library FROM functions LEFT JOIN files ON files.id = file_id"
    ) == [(name, is_library)]


def test_the_path_crosses_into_the_backward_thread(play):
    node = "autograd::engine::evaluate_function: MmBackward0"
    profile = play(
        frame("train.py(1): main", 0, 1000),
        frame("train.py(5): project", 0, 100),
        operator("aten::mm", 0, 100, {"Sequence number": 7, "Fwd thread id": 0}),
        frame("train.py(9): learn", 100, 800),
        operator(node, 200, 200, {"Sequence number": 7, "Fwd thread id": 1}, tid=BACKWARD),
        *launched("gradient", 210, 1, tid=BACKWARD),
        operator(node, 450, 350, {"Sequence number": 6, "Fwd thread id": 1}, tid=BACKWARD),
        *launched("orphan", 460, 2, tid=BACKWARD),
    )
    assert profile.thread_causes(MAIN) == {"native": 100 * US, "lock": 600 * US, "python": 300 * US}
    assert profile.thread_causes(BACKWARD) == {"native": 600 * US}
    assert profile.report["causes"] == {"native": 700 * US, "python": 300 * US}
    assert profile.launch_of("gradient") == (["main", "project", node], [node])
    assert profile.launch_of("orphan") == ([node], [node])


def test_the_time_between_two_backward_passes_is_the_main_threads(play):
    profile = play(
        operator("AddBackward0", 0, 100, tid=BACKWARD),
        operator("aten::add", 200, 100),
        operator("AddBackward0", 400, 100, tid=BACKWARD),
    )
    assert profile.report["causes"] == {"native": 300 * US, "python": 200 * US}


def test_idle_threads_have_no_time(play):
    profile = play(
        operator("aten::add", 0, 1000),
        frame("tqdm/_monitor.py(60): run", 0, 1000, pid=0, tid=0),
        frame("threading.py(359): wait", 10, 990, pid=0, tid=0),
        call("cudaEventQuery", 500, 2, 1, tid=-5),
        annotation("gloo:all_reduce", 100, 300, tid=102),
    )
    assert profile.rows("SELECT pid FROM processes") == [(kineto.PID,)]
    assert profile.thread_causes(0) == {"python": 10 * US}
    assert profile.thread_causes(2**32 - 5) == {"native": 2 * US}
    assert profile.thread_causes(102) == {"comm": 300 * US}


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["<built-in function sleep>"], "sleep"),
        (["<built-in function collect>"], "gc"),
        (["threading.py(295): wait", "<built-in method acquire of _thread.lock object>"], "lock"),
        (["subprocess.py(1165): communicate", "selectors.py(402): select"], "child"),
        (["<built-in method recv_into of socket object at 0x7f00>"], "io"),
        (["<built-in method get of _contextvars.ContextVar object at 0x7f00>"], "python"),
        (["torch/utils/data/dataloader.py(701): __next__", "threading.py(295): wait"], "data"),
    ],
)
def test_pythons_own_waits_have_their_causes(play, names, cause):
    profile = play(
        operator("aten::add", 0, 100),
        *(frame(name, 100 + depth, 900 - 2 * depth) for depth, name in enumerate(names)),
        frame("concurrent/futures/thread.py(81): _worker", 0, 1000, tid=102),
    )
    assert profile.report["causes"] == {"native": 100 * US, cause: 900 * US}


def test_a_silence_that_ends_with_a_collective_is_a_wait_for_it(play):
    profile = play(
        operator("c10d::allreduce_", 0, 100),
        annotation("gloo:all_reduce", 200, 20_000, tid=102),
        annotation("gloo:all_reduce", 300, 60_000, tid=103),
        operator("aten::div_", 20_300, 100),
        # The second ends while the thread is busy with Python, long before its next sign of life.
        operator("aten::add", 99_900, 100),
    )
    assert profile.report["causes"] == {
        "native": 300 * US,
        "comm": 20_000 * US,
        "python": 79_700 * US,
    }
    assert "gloo:all_reduce" in profile.report["findings"][0]["text"]


def test_phases_without_python_stacks(play):
    profile = play(
        annotation("DistributedDataParallel.forward", 0, 200),
        operator("MmBackward", 200, 300, tid=BACKWARD),
        annotation("Optimizer.step#SGD.step", 500, 100),
    )
    phases = {name: ns for name, ns in profile.report["phases"].items() if ns}
    assert phases == {"forward": 200 * US, "backward": 300 * US, "optimizer": 100 * US}


def test_only_the_outermost_call_counts(play):
    profile = play(
        call("cudaLaunchKernel", 0, 20, 1),
        call("cuLaunchKernel", 5, 10, 2, category="cuda_driver"),
        kernel("nested", 30, 10, 2),
        call("cudaMemsetAsync", 100, 5, 4),
        call("cudaPeekAtLastError", 100, 0, 3),
        call("cudaGetDevice", 104, 3, 5),
    )
    assert api_calls(profile) == dict.fromkeys(
        ["cudaLaunchKernel", "cudaMemsetAsync", "cudaPeekAtLastError", "cudaGetDevice"], 1
    )
    assert profile.report["gpu"]["kernels_with_launch"] == 1


def test_work_and_calls_without_ids_are_not_joined(play):
    profile = play(
        span("cuda_runtime", "cudaLaunchKernel", 0, 5), span("kernel", "k", 10, 5, pid=1, tid=3)
    )
    assert profile.report["gpu"]["kernels_with_launch"] == 0
    assert [(each["device"], each["id"]) for each in profile.report["gpu"]["streams"]] == [(1, 3)]


def test_a_graph_on_rocm(play):
    amd = {**kineto.A100, "id": 2, "name": "", "warpSize": 64}
    profile = play(
        call("hipGraphLaunch", 0, 5, 1),
        *(kernel("node", 100 + 10 * at, 12, 1, device=2, stream=0) for at in range(3)),
        work("gpu_memcpy", "CopyHostToDevice", 200, 1, 2, {"bytes": 1}, device=2, stream=0),
        deviceProperties=[kineto.A100, amd],
    )
    gpu = profile.report["gpu"]
    assert (gpu["kernels"][0]["graph_calls"], gpu["kernel_ns"]) == (3, 36 * US)
    assert gpu["devices"][0]["compute_ns"] == 32 * US
    assert gpu["copies"][0]["name"] == "Copy from host to device"
    assert profile.rows("SELECT number, name, capability FROM devices") == [(2, None, None)]


def test_geometry_device_and_message_size(play):
    shape = {
        "grid": [8, 2, 1],
        "block": [128, 1, 1],
        "registers per thread": 32,
        "shared memory": 9,
    }
    message = {"In msg nelems": 100, "Out msg nelems": 200, "dtype": "BFloat16"}
    profile = play(kernel("ncclKernel_AllGather", 0, 5, 1, shape | message))
    assert profile.rows("SELECT * FROM geometries") == [(1, 8, 2, 1, 128, 1, 1, 9, 32)]
    assert profile.rows(
        "SELECT name, capability, multiprocessors, max_threads, max_registers, max_shared_bytes"
        " FROM devices"
    ) == [("NVIDIA A100", 80, 108, 2048, 65536, 167936)]
    assert profile.value("SELECT bytes FROM gpu_time") == 400
    assert "none of the host's events" in profile.notes


@pytest.mark.parametrize(("record", "held_us"), [(2, 15), (-1, 0)])
def test_a_wait_too_short_to_infer_is_known_from_its_link(play, record, held_us):
    wait = {"wait_on_stream": 7, "wait_on_cuda_event_record_corr_id": record}
    profile = play(
        *launched("first", 0, 1, length=30),
        call("cudaEventRecord", 10, 1, 2),
        call("cudaStreamWaitEvent", 15, 1, 3),
        work("cuda_sync", "Stream Wait Event", 15, 1, 3, wait, stream=20),
        work("cuda_sync", "Stream Sync", 15, 1, 9, stream=99),
        call("cudaLaunchKernel", 20, 5, 4),
        kernel("second", 41, 10, 4, stream=20),
    )
    streams = {
        each["id"]: each["blocked_by_events_ns"] for each in profile.report["gpu"]["streams"]
    }
    assert streams == {7: 0, 20: held_us * US}


def test_shapes_and_flops(play):
    inputs = {"Input Dims": [[4], [2, 3], [3, 4], []], "Input type": ['a"b\\', "\n"]}
    profile = play(
        operator("aten::addmm", 0, 5, inputs),
        operator("aten::bmm", 10, 5, {"Input Dims": [[5, 2, 3], [5, 3, 4]]}),
        operator("aten::mm", 20, 5, {"Input Dims": [[], []]}),
        operator("custom::op", 30, 5, {"flops": 77}),
    )
    flops = {each["name"]: each["flops"] for each in profile.report["operators"]}
    assert flops == {"aten::addmm": 48, "aten::bmm": 240, "aten::mm": None, "custom::op": 77}
    assert json.loads(profile.value("SELECT details FROM scopes WHERE name = 'aten::addmm'")) == {
        "input_shapes": inputs["Input Dims"],
        "input_types": inputs["Input type"],
    }


@pytest.mark.parametrize(
    ("ids", "scopes"),
    [
        ([None, None], [["aten::add"], ["aten::mul"]]),
        ([2, 1], [["aten::mul"], ["aten::add"]]),
        ([None], [[]]),
    ],
    ids=["by order", "by correlation", "unmatched"],
)
def test_counters_have_a_launch_but_no_time(play, ids, scopes):
    profile = play(
        operator("aten::add", 0, 10),
        call("cudaLaunchKernel", 1, 5, 1),
        operator("aten::mul", 20, 10),
        call("cudaLaunchKernel", 21, 5, 2),
        *(
            span(
                "cuda_profiler_range",
                "k",
                500 * at,
                500,
                {"sm__x.sum": at + 0.5, "correlation": id},
            )
            for at, id in enumerate(ids)
        ),
    )
    rows = profile.rows("SELECT scope_id, value FROM amounts ORDER BY value")
    assert [(profile.scope(scope), value) for scope, value in rows] == [
        (scope, at + 0.5) for at, scope in enumerate(scopes)
    ]
    assert profile.report["run"]["wall_ns"] == 30 * US
    assert profile.value("SELECT count(*) FROM gpu_time") == 0


def test_memory_is_thinned_but_keeps_its_peak(play):
    on_gpu = {"Device Type": 1, "Device Id": 0, "Total Reserved": 1 << 30}
    totals = [9999 if time == 12_345 else time % 100 for time in range(20_000)]
    profile = play(
        kernel("k", 0, 1, 1),
        *(memory(time, {**on_gpu, "Total Allocated": total}) for time, total in enumerate(totals)),
    )
    readings = profile.rows(
        "SELECT time_ns, value FROM readings JOIN metrics ON id = metric_id"
        " WHERE name = 'gpu_allocated' AND device_id = 1 ORDER BY value"
    )
    assert len(readings) <= 4000
    assert readings[-1] == (12_345 * US, 9999)


def test_memory_of_2021_is_summed_in_order_of_time(play):
    changes = [(30, -300), (10, 100), (20, 400)]
    profile = play(*(memory(at, {"Device Type": 0, "Bytes": size}) for at, size in changes))
    assert profile.rows("SELECT value FROM readings ORDER BY time_ns") == [(100,), (500,), (200,)]
    assert "only changes in memory" in profile.notes


def test_what_is_left_out_is_noted(play):
    profile = play(
        operator("aten::add", 0, -1), operator("aten::add", 0, 5), span("mtia", "x", 0, 1)
    )
    assert '"mtia", were left out: 1' in profile.notes
    assert "negative length" in profile.notes
    assert "with_stack=True" in profile.notes


def test_a_trace_longer_than_one_run_of_the_sort(tmp_path):
    """Its launches are 3 s ahead of their kernels, and so stay open across many advances."""
    count = 150_000
    launch = json.dumps(call("cudaLaunchKernel", "T", 5, "C")).replace('"T"', "%d")
    run = json.dumps(kernel("k", "T", 30, "C")).replace('"T"', "%d")
    events = [
        *(run.replace('"C"', str(id)) % (3_000_000 + 40 * id) for id in range(count)),
        *(launch.replace('"C"', str(id)) % (40 * id) for id in reversed(range(count))),
    ]
    (tmp_path / "long.json").write_text(f"[{','.join(events)}]")
    profile = imported(tmp_path / "long.json")
    gpu = profile.report["gpu"]
    assert (gpu["kernels_with_launch"], gpu["launch_delay_ns"]) == (count, count * 3_000_000 * US)
    assert gpu["devices"][0]["busy_ns"] == count * 30 * US
    assert sum(profile.report["causes"].values()) == profile.report["run"]["wall_ns"]
    for table in ("api_events", "gpu_events"):
        assert profile.value(f"SELECT count(DISTINCT correlation) FROM {table}") == count
