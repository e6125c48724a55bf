"""A profiler that says what a Python, native and GPU program is bound by."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .sessions import ModelProfiler as ModelProfiler
    from .sessions import ProfilerConfig as ProfilerConfig


def __getattr__(name: str) -> Any:
    """Sessions load on first use, so that nothing else waits for them or needs ctypes."""
    if name not in ("ModelProfiler", "ProfilerConfig"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import sessions

    return getattr(sessions, name)
