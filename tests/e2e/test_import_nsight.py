"""What the tables of an Nsight Systems export become."""

import gzip
import json

import pytest
from harness import boundby
from imported import imported, refusal
from nsight import PID, Export, global_id

US = 1000


@pytest.fixture
def export():
    """With one launch and its kernel, and no other table."""
    export = Export()
    export.call("cudaLaunchKernel_v7000", 100 * US, 105 * US, 1)
    export.kernel("first", 110 * US, 140 * US, 1)
    return export


@pytest.fixture
def play(export, tmp_path):
    return lambda: imported(export.write(tmp_path / "odd ?#% name.sqlite"))


def test_optional_tables_and_columns_may_be_missing(play):
    profile = play()
    gpu = profile.report["gpu"]
    assert (gpu["kernel_ns"], gpu["launch_delay_ns"]) == (30 * US, 10 * US)
    assert gpu["api"][0]["name"] == "cudaLaunchKernel"
    assert profile.rows("SELECT source, started_at_ns FROM recordings") == [("nsight", None)]
    assert profile.thread_causes(PID) == {"native": 40 * US}


def test_a_call_that_is_recorded_twice_counts_once(export, play):
    export.call("cudaLaunchKernel", 99 * US, 106 * US, 1)
    gpu = play().report["gpu"]
    assert [(each["name"], each["calls"]) for each in gpu["api"]] == [("cudaLaunchKernel", 1)]
    assert gpu["launch_delay_ns"] == 11 * US


def test_processes_share_correlation_ids_and_the_busiest_is_the_root(export, play):
    export.call("cudaLaunchKernel", 0, 5 * US, 1, pid=200)
    export.kernel("second", 50 * US, 150 * US, 1, pid=200, device=1)
    export.kernel("unlaunched", 0, 1, 1, pid=300, device=1)
    profile = play()
    assert profile.rows("SELECT pid FROM processes ORDER BY id") == [(200,), (PID,), (300,)]
    gpu = profile.report["gpu"]
    assert (gpu["kernels_with_launch"], gpu["launch_delay_ns"]) == (2, 60 * US)


def test_the_machines_secrets_stay_behind(export, play):
    export.add("PROCESSES", globalPid=global_id(), name="python3")
    export.add("PROCESSES", globalPid=global_id(999), name="secret-daemon")
    export.add("ThreadNames", globalTid=global_id(PID, PID), nameId=export.string("trainer"))
    export.add("ThreadNames", globalTid=global_id(999, 999), nameId=export.string("secret-thread"))
    export.add("TARGET_INFO_SYSTEM_ENV", name="DeviceEnvironment", value="TOKEN=secret")
    export.on_thread("OSRT_API", 0, 9 * US, pid=999, nameId=export.string("poll"))
    profile = play()
    assert b"secret" not in profile.path.read_bytes()
    (process,) = profile.report["processes"]
    assert (process["command"], process["threads"][0]["name"]) == ("python3", "trainer")
    assert profile.thread_causes(PID)["python"] == 35 * US


def test_pytorchs_ranges_become_operators(export, play):
    export.range("ProfilerStep#3, op_id = 1", 0, 200 * US)
    export.range(None, 10 * US, 190 * US, textId=export.string("registered"))
    export.range("FSDP::pre_forward (blocks.1), op_id = 2", 20 * US, 180 * US)
    export.range("MyFunction, seq = 5, op_id = 3", 30 * US, 170 * US)
    export.range(
        "aten::mm, op_id = 4, sizes = [[2, 3], [3, 4]], input_op_ids = [(0,0)]", 90 * US, 110 * US
    )
    export.range("a mark", 50 * US, None)
    profile = play()
    assert profile.rows("SELECT kind, name FROM scopes ORDER BY id") == [
        ("range", "ProfilerStep"),
        ("range", "registered"),
        ("range", "FSDP::pre_forward (blocks.1)"),
        ("operator", "MyFunction"),
        ("operator", "aten::mm"),
    ]
    product = profile.report["operators"][0]
    assert (product["name"], product["gpu_ns"], product["flops"]) == ("aten::mm", 30 * US, 48)
    details = profile.value("SELECT details FROM scopes WHERE name = 'aten::mm'")
    assert json.loads(details)["input_shapes"] == [[2, 3], [3, 4]]
    assert profile.rows("SELECT number, ns FROM steps") == [(3, 200 * US)]


def test_messages_and_the_systems_waits(export, play):
    def wait(name, start_us, end_us, **place):
        export.on_thread(
            "OSRT_API", start_us * US, end_us * US, nameId=export.string(name), **place
        )

    export.range("MPI_Init", 0, 100 * US)
    export.range("MPI_Recv", 200 * US, 300 * US)
    export.on_thread(
        "MPI_COLLECTIVES_EVENTS", 300 * US, 350 * US, textId=export.string("MPI_Bcast")
    )
    wait("poll", 101, 104)
    wait("poll", 210, 290)
    wait("nanosleep", 400, 470)
    wait("fread", 470, 500)
    wait("ioctl", 140, 200)
    wait("poll", 0, 9000, tid=101)
    profile = play()
    causes = {"native": 250 * US, "comm": 150 * US, "sleep": 70 * US, "io": 30 * US}
    assert profile.report["causes"] == causes
    assert profile.rows("SELECT tid FROM threads") == [(PID,)]


def test_copies_fills_and_graphs(export, play):
    export.on_device("MEMCPY", 0, 1, 2, bytes=30, copyKind=1, srcKind=0, dstKind=2)
    export.on_device("MEMCPY", 1, 3, 3, bytes=20, copyKind=2)
    export.on_device("MEMSET", 3, 4, 4, bytes=7)
    export.call("cudaGraphLaunch_v10000", 200 * US, 205 * US, 5)
    export.on_device("GRAPH_TRACE", 210 * US, 900 * US, 5)
    profile = play()
    gpu = profile.report["gpu"]
    assert {each["name"]: each["bytes"] for each in gpu["copies"]} == {
        "Copy from pageable to device": 30,
        "Copy from device to host": 20,
    }
    assert (gpu["fill_bytes"], gpu["kernels"][0]["graph_calls"]) == (7, 1)
    assert "--cuda-graph-trace=node" in profile.notes


def test_devices_and_streams_are_described(export, play):
    export.add("TARGET_INFO_SESSION_START_TIME", utcEpochNs=10**18)
    for id in (0, 1):
        export.add("TARGET_INFO_GPU", id=id, name="A100", maxWarpsPerSm=64, threadsPerWarp=32)
    export.add("TARGET_INFO_CUDA_NULL_STREAM", processId=PID, streamId=7)
    for stream, flag in [(8, 1), (9, 2)]:
        export.add("TARGET_INFO_CUDA_STREAM", processId=PID, streamId=stream, flag=flag)
        export.kernel("k", 200 * US, 201 * US, stream, stream=stream)
    profile = play()
    assert profile.rows("SELECT name, max_threads FROM devices") == [("A100", 2048)]
    assert profile.rows("SELECT kind FROM streams") == [
        ("default",),
        ("blocking",),
        ("non-blocking",),
    ]
    assert profile.value("SELECT started_at_ns FROM recordings") == 10**18 + 100 * US


def test_events_link_streams(export, play):
    export.call("cudaEventRecord", 110 * US, 111 * US, 2)
    export.add(
        "CUPTI_ACTIVITY_KIND_CUDA_EVENT",
        globalPid=global_id(),
        deviceId=0,
        streamId=7,
        correlationId=2,
        eventId=5,
    )
    export.call("cudaStreamWaitEvent", 115 * US, 116 * US, 3)
    export.on_device("SYNCHRONIZATION", 115 * US, 116 * US, 3, stream=8, syncType=2, eventId=5)
    export.call("cudaLaunchKernel", 120 * US, 125 * US, 4)
    export.kernel("second", 141 * US, 150 * US, 4, stream=8)
    streams = play().report["gpu"]["streams"]
    assert {each["id"]: each["blocked_by_events_ns"] for each in streams} == {7: 0, 8: 15 * US}


@pytest.mark.parametrize("first_id", [0, 1], ids=["2022", "later"])
def test_call_chains(export, play, first_id):
    for id, caller in enumerate(["one", "two"]):
        frames = [
            ("0x7f00", "/opt/libcupti.so.12", 1),
            ("cudaError cudaLaunchKernel<char>(char const*)", "/home/me/app", None),
            (caller, "/home/me/app", None),
            ("main", "/home/me/app", None),
        ]
        for depth, (symbol, module, unresolved) in enumerate(frames):
            names = {"symbol": export.string(symbol), "module": export.string(module)}
            export.add(
                "CUDA_CALLCHAINS", id=id + 1, stackDepth=depth, unresolved=unresolved, **names
            )
        export.call("cudaLaunchKernel", id * US, id * US + 9, 10 + id, callchainId=first_id + id)
        export.kernel(f"by {caller}", (5 + id) * US, (6 + id) * US, 10 + id)
    profile = play()
    assert profile.launch_of("by one") == (["main", "one"], [])
    assert profile.launch_of("by two") == (["main", "two"], [])
    assert profile.launch_of("first") == ([], [])


@pytest.fixture
def large(export, tmp_path):
    for id in range(2, 2000):
        export.kernel("k", id * 200 * US, id * 200 * US + 1, id)
    return export.write(tmp_path / "large.sqlite")


def test_an_export_that_was_cut_short(large):
    data = large.read_bytes()
    for size in (50, 5000):
        large.write_bytes(data[:size])
        assert f"cut short at byte {size}" in refusal(large)
    counts = []
    for size in (len(data) // 2, len(data) - 4096):
        large.write_bytes(data[:size])
        profile = imported(large)
        assert "warning" in profile.stderr
        counts.append(profile.report["gpu"]["kernel_count"])
    assert 0 < counts[0] < counts[1] < 1999


def test_a_row_that_was_cut_in_two_is_left_out(large):
    data = large.read_bytes()
    reports = []
    for kept in (0, *range(2000, 2040, 3)):
        large.write_bytes(data[: len(data) - 2 * 4096 + kept])
        reports.append(imported(large).report)
    assert all(report == reports[0] for report in reports)


def test_damage_is_reported_with_its_table_and_row(large):
    data = large.read_bytes()
    large.write_bytes(data[:-4096] + b"\xff" * 4096)
    assert "table CUPTI_ACTIVITY_KIND_KERNEL, row 1" in refusal(large)


def test_what_cannot_be_read(export, tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(export.write(tmp_path / "a").read_bytes()))
    assert "gunzip it" in refusal(tmp_path / "a.gz")
    export.add("CUPTI_ACTIVITY_KIND_MEMSET", start=1)
    assert "CUPTI_ACTIVITY_KIND_MEMSET has no column end" in refusal(export.write(tmp_path / "b"))
    assert "holds no events" in refusal(Export().write(tmp_path / "c"))
    far = Export()
    far.kernel("k", -(2**63), 2**63 - 1, 1)
    assert "row 1: this event lies more than" in refusal(far.write(tmp_path / "d"))
    (tmp_path / "run.nsys-rep").write_bytes(b"\x01binary")
    assert "nsys export --type sqlite" in boundby("report", tmp_path / "run.nsys-rep").stderr
