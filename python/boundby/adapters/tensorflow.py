"""TensorFlow: tells the agent when a tf.function has been called from eager code.

The wrappers keep their originals' module, by which AutoGraph knows to leave them alone.
"""

import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial, wraps
from types import ModuleType
from typing import Any

import _boundby_agent as agent

from . import functions
from .patches import replace


class Tapes(threading.local):
    opened = 0


_tapes = Tapes()


def runs_eagerly() -> bool:
    return bool(sys.modules["tensorflow.python.eager.context"].executing_eagerly())


def wrap_call(original: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(original)
    def __call__(self: object, /, *args: Any, **kwargs: Any) -> Any:
        if not runs_eagerly():
            return original(self, *args, **kwargs)
        agent.begin_work(self)
        opened = _tapes.opened
        result = original(self, *args, **kwargs)
        if _tapes.opened != opened:  # It was traced just now.
            functions.note_gradients(self)
        functions.end_call(self, self)
        return result

    return __call__


def patch_function(name: str, module: ModuleType, undo: ExitStack) -> None:
    owner = getattr(module, name)
    replace(owner, "__call__", wrap_call(owner.__call__), undo)


def patch_tapes(module: ModuleType, undo: ExitStack) -> None:
    original = module.GradientTape.__enter__

    @wraps(original)
    def __enter__(self: object) -> Any:
        _tapes.opened += 1
        return original(self)

    replace(module.GradientTape, "__enter__", __enter__, undo)


PACKAGE = "tensorflow.python.eager"
PATCHES = {
    f"{PACKAGE}.backprop": patch_tapes,
    f"{PACKAGE}.polymorphic_function.polymorphic_function": partial(patch_function, "Function"),
    f"{PACKAGE}.polymorphic_function.concrete_function": partial(
        patch_function, "ConcreteFunction"
    ),
}
