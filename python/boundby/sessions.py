"""Model sessions: a binding of libboundby, which does all the work. See docs/sessions.md.

Times are seconds, or timedeltas. Sizes are bytes. None stands for what is not known.
"""

import atexit
import ctypes
import json
import math
import os
import sys
import threading
import time
import weakref
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from . import _library as c
from ._library import UnknownSessionError

__all__ = [
    "DeviceMemory",
    "LayerMemoryUsage",
    "MemorySnapshot",
    "ModelProfiler",
    "OperationTrace",
    "PoolStats",
    "ProfilerConfig",
    "ProfilingResult",
    "TensorInfo",
    "UnknownSessionError",
]

Seconds = float | timedelta
Shape = Sequence[int | None]


@dataclass(frozen=True)
class ProfilerConfig:
    enable_memory_profiling: bool = True
    enable_layer_timing: bool = True
    enable_shape_tracking: bool = True
    enable_op_profiling: bool = True
    enable_gradient_tracking: bool = False
    enable_call_stack: bool = False
    memory_sample_interval: Seconds = 0.1
    max_profile_history: int = 100
    profile_dir: str | os.PathLike[str] | None = "profiles"


@dataclass
class LayerMemoryUsage:
    peak_forward_memory: int | None = None
    peak_backward_memory: int | None = None
    parameter_memory: int | None = None
    activation_memory: int | None = None
    gradient_memory: int | None = None


@dataclass
class DeviceMemory:
    device_id: int | str  # Or a name that ends in it, such as "cuda:0".
    total_capacity: int | None = None
    allocated: int | None = None
    free: int | None = None
    utilization: float | None = None  # Unused: the result's is allocated over total_capacity.


@dataclass
class PoolStats:
    active_allocations: int | None = None
    cached_blocks: int | None = None
    pool_size: int | None = None
    allocation_requests: int | None = None
    cache_hits: int | None = None


@dataclass
class MemorySnapshot:
    timestamp: float | datetime | None = None  # By time.monotonic() or time.time(); else now.
    total_allocated: int | None = None
    peak_memory: int | None = None
    active_memory: int | None = None
    fragmentation_ratio: float | None = None
    device_memory: Sequence[DeviceMemory] | Mapping[Any, DeviceMemory] = ()
    pool_stats: PoolStats | None = None
    _: KW_ONLY
    largest_free_block: int | None = None


@dataclass
class TensorInfo:
    shape: Shape | None = None
    dtype: str | None = None
    device: str | None = None
    memory_size: int | None = None
    requires_grad: bool = False
    id: int | None = None  # Links an input to the last output that had it. Not 0.


@dataclass
class OperationTrace:
    """It needs its type, and both times by any one clock."""

    op_id: str | None = None
    op_type: str | None = None
    start_time: float | datetime | None = None
    end_time: float | datetime | None = None
    inputs: Sequence[TensorInfo] = ()
    outputs: Sequence[TensorInfo] = ()
    parameters: Mapping[str, object] = field(default_factory=dict)
    device: str | None = None
    memory_delta: int | None = None
    call_stack: Sequence[str] | None = None  # The outermost first.
    _: KW_ONLY
    layer: str | None = None


class _Part(dict[str, Any]):
    """Its keys are attributes too."""

    def __getattr__(self, key: str) -> Any:
        if key not in self:
            raise AttributeError(f"there is no {key!r}, but there are {', '.join(self)}")
        return self[key]


class ProfilingResult(_Part):
    """The eight parts and the notes, as keys and as attributes, and the saved profile's path."""

    path: Path | None = None


def _ns(what: str, value: Seconds | None) -> int:
    if value is None:
        return c.UNKNOWN
    seconds = value.total_seconds() if isinstance(value, timedelta) else value
    if not hasattr(seconds, "__float__"):
        raise TypeError(f"{what} must be seconds or a timedelta, not {type(value).__name__}")
    if not math.isfinite(seconds) or seconds < 0:
        raise ValueError(f"{what} must be finite and not negative, but is {seconds}")
    return c.integer(what, round(float(seconds) * 1e9))


def _duration(start: Any, end: Any) -> int:
    return c.UNKNOWN if None in (start, end) else _ns("end_time less start_time", end - start)


def _timestamp(given: float | datetime | None) -> int:
    value = given.timestamp() if isinstance(given, datetime) else given
    # No machine has been up for 31 years.
    is_unix_time = value is not None and value > 1e9
    offset = time.time_ns() - time.monotonic_ns() if is_unix_time else 0
    return _ns("timestamp", value) - offset


def _share(what: str, value: float | None) -> float:
    if value is not None and not 0 <= value <= 1:
        raise ValueError(f"{what} must be between 0 and 1, but is {value}")
    return -1 if value is None else value


def _typed(kind: Any, value: Any) -> Any:
    """A dict, or any object with some of the fields, may stand for one of the dataclasses."""
    if isinstance(value, kind):
        return value
    if isinstance(value, Mapping):
        return kind(**value)
    names = [each.name for each in fields(kind) if hasattr(value, each.name)]
    if not names:
        raise TypeError(f"expected a {kind.__name__} or a dict, not {type(value).__name__}")
    return kind(**{name: getattr(value, name) for name in names})


def _integers(struct: Any, kind: Any, value: Any) -> Any:
    given = {} if value is None else vars(_typed(kind, value))
    return struct(**{name: c.integer(name, number) for name, number in given.items()})


def _device(given: DeviceMemory) -> Any:
    device: DeviceMemory = _typed(DeviceMemory, given)
    number = device.device_id
    if isinstance(number, str) and (digits := number.rpartition(":")[2]).isdecimal():
        number = int(digits)
    sizes = "total_capacity", "allocated", "free"
    return c.Device(
        device_id=c.integer("device_id", number),
        **{name: c.integer(name, getattr(device, name)) for name in sizes},
    )


def _tensor(given: TensorInfo) -> Any:
    info: TensorInfo = _typed(TensorInfo, given)
    return c.tensor(
        info.shape,
        dtype=c.text("dtype", info.dtype),
        device=c.text("device", info.device),
        memory_size=c.integer("memory_size", info.memory_size or 0),
        id=c.integer("id", info.id or 0),
        requires_grad=info.requires_grad,
    )


def _shapes(what: str, shapes: Sequence[Shape]) -> list[Any]:
    if not all(isinstance(each, Iterable) for each in shapes):
        raise TypeError(f"{what} must be a list of shapes, such as [(8, 64)]")
    return [c.tensor(each) for each in shapes]


def _take(pointer: Any) -> ProfilingResult:
    try:
        result = ProfilingResult(json.loads(pointer.contents.json, object_hook=_Part))
        result.path = Path(os.fsdecode(pointer.contents.path)) if pointer.contents.path else None
        return result
    finally:
        c.functions().result_free(pointer)


def _is_callers(file: str) -> bool:
    return file not in (__file__, ExitStack.close.__code__.co_filename)


class ModelProfiler:
    """Any number of concurrent sessions, and the latest results. Thread-safe.

    Keywords are fields of ProfilerConfig, and override those of `config`.
    """

    def __init__(
        self, config: ProfilerConfig | Mapping[str, Any] | None = None, **overrides: Any
    ) -> None:
        given: ProfilerConfig = _typed(ProfilerConfig, {} if config is None else config)
        self.config = replace(given, **overrides)
        history = c.integer("max_profile_history", self.config.max_profile_history)
        if history < 0:
            raise ValueError("max_profile_history must be 0 or more")
        folder = self.config.profile_dir
        if folder is not None:
            c.text("profile_dir", os.fsdecode(folder))
        settings = c.Config(
            **{name: on for name, on in vars(self.config).items() if name.startswith("enable_")},
            memory_sample_interval_ns=_ns(
                "memory_sample_interval", self.config.memory_sample_interval
            ),
            max_profile_history=history,
            profile_dir=None if folder is None else os.fsencode(folder),
        )
        self._c = c.functions()
        self._handle = ctypes.c_void_p()
        c.check(self._c.profiler_create(ctypes.byref(settings), ctypes.byref(self._handle)))
        self._watches: dict[str, ExitStack] = {}
        # At exit, a daemon thread may still be using it.
        weakref.finalize(self, self._c.profiler_destroy, self._handle).atexit = False
        _profilers.add(self)

    def __enter__(self) -> "ModelProfiler":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stops and saves the active sessions. This also happens when Python exits."""
        with ExitStack() as stops:
            stops.enter_context(suppress(UnknownSessionError))
            for session_id in reversed(self.get_active_sessions()):
                stops.callback(self.stop_profiling, session_id)

    def _call(self, function: Any, session_id: str, *arguments: Any) -> None:
        c.check(function(self._handle, c.text("session_id", session_id), *arguments))

    def _stack(self) -> dict[str, Any]:
        return c.python_stack(sys._getframe(), _is_callers) if self.config.enable_call_stack else {}

    def start_profiling(self, model_id: str) -> str:
        """Returns the new session's id."""
        session_id = c.SessionId()
        c.check(self._c.start_profiling(self._handle, c.text("model_id", model_id), session_id))
        return str(session_id.value.decode())

    def stop_profiling(self, session_id: str) -> ProfilingResult:
        """If the file cannot be saved, raises an OSError that has the result as `result`."""
        pointer = c.pointer(c.Result)()
        try:
            self._call(self._c.stop_profiling, session_id, ctypes.byref(pointer))
        except OSError as error:
            error.result = _take(pointer)  # type: ignore[attr-defined]
            raise
        finally:
            self._watches.pop(session_id, ExitStack()).close()
        return _take(pointer)

    def get_active_sessions(self) -> list[str]:
        """Their ids, the oldest first."""
        ids = (c.SessionId * 16)()
        while (count := self._c.get_active_sessions(self._handle, ids, len(ids))) > len(ids):
            ids = (c.SessionId * (2 * count))()
        return [each.value.decode() for each in ids[:count]]

    def get_completed_profiles(self) -> list[ProfilingResult]:
        """The latest max_profile_history results, the oldest first."""
        room = self._c.get_completed_profiles(self._handle, None, 0)
        pointers = (c.pointer(c.Result) * room)()
        self._c.get_completed_profiles(self._handle, pointers, room)
        return [_take(each) for each in pointers]

    def record_layer_execution(
        self,
        session_id: str,
        layer_name: str,
        layer_type: str | None = None,
        forward_time: Seconds | None = None,
        input_shapes: Sequence[Shape] = (),
        output_shapes: Sequence[Shape] = (),
        memory_usage: LayerMemoryUsage | Mapping[str, int] | None = None,
        *,
        backward_time: Seconds | None = None,
        parameter_count: int | None = None,
        activation_sparsity: float | None = None,
        samples: int | None = None,
    ) -> None:
        """One call that has just ended. With neither time, it only describes the layer."""
        execution = c.Execution(
            name=c.text("layer_name", layer_name),
            type=c.text("layer_type", layer_type),
            forward_ns=_ns("forward_time", forward_time),
            backward_ns=_ns("backward_time", backward_time),
            samples=c.integer("samples", samples),
            parameter_count=c.integer("parameter_count", parameter_count),
            activation_sparsity=_share("activation_sparsity", activation_sparsity),
            memory_usage=_integers(c.LayerMemory, LayerMemoryUsage, memory_usage),
            **c.tensors(
                _shapes("input_shapes", input_shapes), _shapes("output_shapes", output_shapes)
            ),
            **self._stack(),
        )
        self._call(self._c.record_layer_execution, session_id, execution)

    @contextmanager
    def layer(
        self, session_id: str, layer_name: str, layer_type: str | None = None
    ) -> Iterator[None]:
        """Times its block as one call. Blocks nest by thread, so do not `await` inside one."""
        execution = c.Execution(
            name=c.text("layer_name", layer_name),
            type=c.text("layer_type", layer_type),
            **self._stack(),
        )
        self._call(self._c.begin_layer, session_id, execution)
        try:
            yield
        finally:
            self._c.end_layer(self._handle, session_id.encode())

    def record_memory_snapshot(
        self, session_id: str, snapshot: MemorySnapshot | Mapping[str, Any]
    ) -> None:
        given: MemorySnapshot = _typed(MemorySnapshot, snapshot)
        listed = given.device_memory
        devices = list(listed.values() if isinstance(listed, Mapping) else listed)
        sizes = "total_allocated", "peak_memory", "active_memory", "largest_free_block"
        struct = c.Snapshot(
            timestamp_ns=_timestamp(given.timestamp),
            **{name: c.integer(name, getattr(given, name)) for name in sizes},
            fragmentation_ratio=_share("fragmentation_ratio", given.fragmentation_ratio),
            pool_stats=_integers(c.Pool, PoolStats, given.pool_stats),
            devices=c.array(c.Device, [*map(_device, devices)]),
            device_count=len(devices),
        )
        self._call(self._c.record_memory_snapshot, session_id, struct)

    def record_operation(
        self, session_id: str, operation: OperationTrace | Mapping[str, Any]
    ) -> None:
        given: OperationTrace = _typed(OperationTrace, operation)
        parameters = [
            c.Parameter(name=c.text("a parameter's name", name), value=c.text(name, str(value)))
            for name, value in given.parameters.items()
        ]
        frames = [c.Frame(function=c.text("a frame", each)) for each in given.call_stack or ()]
        names = "op_type", "op_id", "device", "layer"
        struct = c.Operation(
            **{name: c.text(name, getattr(given, name)) for name in names},
            duration_ns=_duration(given.start_time, given.end_time),
            memory_delta=c.integer("memory_delta", given.memory_delta),
            **c.tensors([*map(_tensor, given.inputs)], [*map(_tensor, given.outputs)]),
            parameters=c.array(c.Parameter, parameters),
            parameter_count=len(parameters),
            **(c.frames(frames) if frames else self._stack()),
        )
        self._call(self._c.record_operation, session_id, struct)

    def record_gradients(
        self, session_id: str, layer_name: str, values: Any, parameter: str | None = None
    ) -> None:
        """`values` is a tensor, an array or a flat list. It replaces that parameter's last."""
        torch = sys.modules.get("torch")
        if torch and isinstance(values, torch.Tensor):
            from ._watching import on_host

            values = on_host(values)
            address, count, width = values.data_ptr(), values.numel(), values.element_size()
        else:
            is_numpy = hasattr(values, "astype")
            values = array("d", values.astype("d").tobytes() if is_numpy else values)
            (address, count), width = values.buffer_info(), values.itemsize
        names = c.text("layer_name", layer_name), c.text("parameter", parameter)
        kind = c.FLOAT32 if width == 4 else c.FLOAT64
        self._call(self._c.record_gradients, session_id, *names, address, count, kind)

    def record_step(self, session_id: str, samples: int | None = None) -> None:
        """Ends a step, such as an iteration or a request."""
        self._call(self._c.record_step, session_id, c.integer("samples", samples))

    def watch(self, session_id: str, module: Any, *, all_threads: bool = True) -> None:
        """Records a torch.nn.Module's layers, operators and backward pass until the session stops.

        Without `all_threads`, it records only the calls that this thread makes.
        """
        torch = sys.modules.get("torch")
        if not torch or not isinstance(module, torch.nn.Module):
            raise TypeError(f"only a torch.nn.Module can be watched, not {type(module).__name__}")
        from ._watching import Watch

        with suppress(RuntimeError):  # The result says what is missing.
            self._call(self._c.watch_pytorch, session_id)
        undo = ExitStack()
        if self._watches.setdefault(session_id, undo) is not undo:
            raise ValueError("that session watches a module already; start one for each model")
        thread = None if all_threads else threading.get_ident()
        Watch(self, self._handle, session_id, thread).attach(module, undo)


_profilers: weakref.WeakSet[ModelProfiler] = weakref.WeakSet()


@atexit.register
def _close_all() -> None:
    with ExitStack() as closings:
        for profiler in list(_profilers):
            closings.callback(profiler.close)
