"""Verdicts and findings on traces whose every time is known."""

import kineto
import pytest
from imported import imported
from kineto import call, kernel, launched, operator, work

US = 1000
ROUNDS = 20
OTHER_THREAD = 102


@pytest.fixture
def report_on(tmp_path):
    return lambda *events: imported(kineto.write(tmp_path / "trace.json", events)).report


def findings_by_kind(report):
    return {each["kind"]: each for each in report["findings"]}


def copying_loop(direction, size):
    """Each round computes for 1 ms, launches 1 ms of work, and waits for that in a copy."""
    events = []
    for count in range(ROUNDS):
        at, id = 2000 * count, 10 * count
        events += [
            operator("aten::mm", at, 1000),
            *launched("gemm", at + 980, id + 1, 990),
            operator("aten::copy_", at + 1000, 1000),
            work("gpu_memcpy", f"Memcpy {direction}", at + 1981, 10, id + 2, {"bytes": size}),
        ]
        # A copy to pageable memory waits by itself; any other leaves that to the synchronization.
        length = 990 if direction.endswith("Pageable)") else 5
        events += [
            call("cudaMemcpyAsync", at + 1002, length, id + 2),
            call("cudaStreamSynchronize", at + 1003 + length, 992 - length, id + 3),
        ]
    return events


@pytest.mark.parametrize("start", [499_997, 500_003], ids=["before return", "after return"])
def test_a_slow_launch_is_the_hosts(report_on, start):
    report = report_on(
        operator("aten::mm", 0, 500_005),
        call("cudaLaunchKernel", 0, 500_000, 1),
        kernel("gemm", start, 10_000, 1),
        call("cudaDeviceSynchronize", 500_010, 10_000, 2),
    )
    assert report["causes"]["native"] == pytest.approx(500_000 * US, rel=0.001)
    assert report["gpu"]["idle_causes"]["native"] == pytest.approx(500_000 * US, rel=0.001)
    assert report["speedups"]["native"] == pytest.approx(51, rel=0.01)
    assert "One call of cudaLaunchKernel" in report["findings"][0]["text"]


def test_a_blocking_launch_waits_for_the_gpu(report_on):
    report = report_on(
        *launched("first", 0, 1, 5000),
        call("cudaLaunchKernel", 10, 6005, 2),
        kernel("second", 5011, 1000, 2),
    )
    assert report["causes"]["gpu"] == pytest.approx(6000 * US, rel=0.01)


def test_each_read_of_a_result_counts_once(report_on):
    report = report_on(*copying_loop("DtoH (Device -> Pageable)", 4))
    finding = findings_by_kind(report)["sync_in_loop"]
    assert f"in {ROUNDS} calls such as cudaMemcpyAsync" in finding["evidence"]
    assert ".item()" in finding["remedy"]


def test_a_blocking_upload_has_its_own_remedy(report_on):
    report = report_on(*copying_loop("HtoD (Pinned -> Device)", 200_000))
    finding = findings_by_kind(report)["sync_in_loop"]
    assert "non_blocking=True" in finding["remedy"]
    assert finding["speedup"] == pytest.approx(2, rel=0.1)


def test_another_threads_launch_does_not_part_a_copy_from_its_wait(report_on):
    events = copying_loop("HtoD (Pinned -> Device)", 8)
    for count in range(ROUNDS):
        at, id = 2000 * count + 1500, 10 * count + 4
        events += [
            call("cudaLaunchKernel", at, 5, id, tid=OTHER_THREAD),
            kernel("elsewhere", at + 10, 1, id, device=1),
        ]
    findings = findings_by_kind(report_on(*events))
    assert findings["small_copies"]["speedup"] == pytest.approx(2, rel=0.1)
    assert "sync_in_loop" not in findings


def test_a_loop_gets_no_credit_for_a_single_wait_elsewhere(report_on):
    events = [
        *launched("long", 0, 1, 100_000),
        call("cudaDeviceSynchronize", 20, 100_000, 2),
        operator("aten::sort", 100_020, 100_000),
    ]
    for count in range(5):
        at, id = 200_020 + 200 * count, 10 * (count + 1)
        events += [
            *launched("short", at, id, 100),
            operator("aten::item", at + 10, 110),
            call("cudaStreamSynchronize", at + 12, 100, id + 1),
        ]
    assert "sync_in_loop" not in findings_by_kind(report_on(*events))
