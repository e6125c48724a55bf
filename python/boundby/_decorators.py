"""Turns a context manager into a decorator."""

import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


def around(function: Function, context: Callable[[], AbstractContextManager[Any]]) -> Function:
    """Unlike contextlib's, it covers a coroutine's run and not merely its creation."""
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError(
            "a generator's call does none of its work: put a `with` around the loop that reads it"
        )

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        with context():
            return function(*args, **kwargs)

    @wraps(function)
    async def await_call(*args: Any, **kwargs: Any) -> Any:
        with context():
            return await function(*args, **kwargs)

    return cast(Function, await_call if inspect.iscoroutinefunction(function) else call)
