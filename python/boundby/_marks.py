"""Regions and steps, which a program may leave in for good."""

from sys import modules
from typing import Any

from . import _agent
from ._decorators import Function, around


def _hooks() -> Any:
    """torch.compile must not see them: it would break its graph, or compile anew as they change."""
    if "torch._dynamo" in modules:
        is_tracing = getattr(modules.get("torch.compiler"), "is_dynamo_compiling", None)
        if is_tracing is not None and is_tracing():
            return None
    return _agent.hooks


class region:
    """A named span of one thread, for `with` or as a decorator. `--by range` lists them."""

    __slots__ = ("_name",)

    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            raise TypeError(f'a region takes a name, as in region("load"), not {name!r}')
        self._name = name

    def __enter__(self) -> None:
        if hooks := _hooks():
            try:
                hooks.enter_range(self, self._name)
            except UnicodeEncodeError:
                hooks.enter_range(self, self._name.encode(errors="backslashreplace").decode())

    def __exit__(self, _kind: object, _error: object, _traceback: object) -> None:
        if hooks := _hooks():
            hooks.leave(self)

    def __call__(self, function: Function) -> Function:
        return around(function, lambda: region(self._name))


def step() -> None:
    """Marks the end of a step. Once it is called, the steps that were detected no longer count."""
    if hooks := _hooks():
        hooks.end_marked_step()
