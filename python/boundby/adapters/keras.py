"""Keras 3: tells the agent which layer is running eagerly, and when a training step has ended.

A layer that is traced is not timed, since the time would be that of tracing it, once. On PyTorch,
layers are modules, and so are the other adapter's.
"""

import sys
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import wraps
from math import prod
from types import ModuleType
from typing import Any

import _boundby_agent as agent

from . import functions, jax, tensorflow
from .layers import Framework, Known, Layers, Tensor, guarded
from .patches import replace

# By backend. Any other has no graphs.
EAGER_TESTS: dict[str, Callable[[], bool]] = {
    "tensorflow": tensorflow.runs_eagerly,
    "jax": jax.runs_eagerly,
    "torch": lambda: not sys.modules["torch"].compiler.is_compiling(),
}


def backend_name() -> str:
    return str(sys.modules["keras.src.backend.config"].backend())


def eager_test() -> Callable[[], bool]:
    """Calls it once, so that it fails before anything is changed if it ever would."""
    test = EAGER_TESTS.get(backend_name(), lambda: True)
    test()
    return test


class Keras(Framework):
    def __init__(self) -> None:
        self._numpy = sys.modules["numpy"]
        self._standardize = sys.modules["keras.src.backend.common.variables"].standardize_dtype

    def children(self, layer: Any) -> Mapping[str, Any]:
        """By the attribute that holds each, since Keras's own names depend on what else exists."""
        held = {id(value): name for name, value in vars(layer).items() if name[:1] != "_"}
        inner = layer._flatten_layers(include_self=False, recursive=False)
        return {
            held.get(id(each), each.name): each
            for each in inner
            if type(each).__name__ != "InputLayer"
        }

    def is_model(self, layer: Any) -> bool:
        return hasattr(type(layer), "train_step")

    def parameters(self, layer: Any) -> list[Tensor]:
        found = ((self.tensor(each), each.trainable) for each in layer.weights)
        return [tensor._replace(has_gradient=trains) for tensor, trains in found if tensor]

    def tensor(self, value: Any) -> Tensor | None:
        if not hasattr(value, "shape") or not hasattr(value, "dtype"):
            return None
        shape = [size if type(size) is int else None for size in value.shape]
        try:
            dtype = self._standardize(value.dtype)
            size = self._numpy.dtype(dtype).itemsize
        except (TypeError, ValueError):  # Strings, for one.
            dtype, size = str(getattr(value.dtype, "name", value.dtype)), 0
        return Tensor(shape, dtype, size * prod(each or 0 for each in shape))


def timed(call: Callable[..., Any], layers: Layers, is_stateless: bool) -> Callable[..., Any]:
    """A stateless call has two lists of variables before its inputs, and one after its outputs."""
    runs_eagerly = eager_test()
    is_symbolic = sys.modules["keras.src.backend.common.keras_tensor"].any_symbolic_tensors

    @wraps(call)
    def __call__(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        inputs = args[2:] if is_stateless else args
        if not runs_eagerly() or is_symbolic(inputs, kwargs):
            return call(self, *args, **kwargs)
        layer: Known | None = layers.known.get(id(self)) or guarded(layers.meet, self)
        if not layer or not agent.enter_layer(self, layer.number):
            return call(self, *args, **kwargs)
        try:
            result = call(self, *args, **kwargs)
        finally:
            agent.leave(self)
        if layer.calls_until_description:
            layer.calls_until_description -= 1
        else:
            outputs = result[0] if is_stateless else result
            guarded(layers.describe, self, layer, (inputs, kwargs), outputs)
        return result

    return __call__


def patch_layers(module: ModuleType, undo: ExitStack) -> None:
    if backend_name() == "torch":
        return
    base, layers = module.Layer, Layers(Keras())
    set_attribute = base.__setattr__

    # A GAN, say, calls its parts and is never called itself.
    @wraps(set_attribute)
    def __setattr__(self: Any, name: str, value: object) -> None:
        set_attribute(self, name, value)
        if name[:1] != "_":
            for each in value if isinstance(value, (list, tuple)) else (value,):
                if isinstance(each, base):
                    layers.adopt(self, each)

    replace(base, "__call__", timed(base.__call__, layers, is_stateless=False), undo)
    replace(base, "stateless_call", timed(base.stateless_call, layers, is_stateless=True), undo)
    replace(base, "__setattr__", __setattr__, undo)


def follow(owner: type, name: str, action: Callable[[Any], object], undo: ExitStack) -> None:
    """Passes the instance to `action` after each call of the method."""
    original = getattr(owner, name)

    @wraps(original)
    def method(self: object, /, *args: Any, **kwargs: Any) -> Any:
        result = original(self, *args, **kwargs)
        action(self)
        return result

    replace(owner, name, method, undo)


def patch_optimizers(module: ModuleType, undo: ExitStack) -> None:
    runs_eagerly = eager_test()

    def after_step(optimizer: object) -> None:
        if runs_eagerly() and not functions.loops:
            agent.end_optimizer_step(optimizer)

    follow(module.BaseOptimizer, "apply", after_step, undo)


def patch_fit(module: ModuleType, undo: ExitStack) -> None:
    """A callback of our own would make `fit` fetch its metrics after each batch, and so wait."""

    def begin_batch(callbacks: object) -> None:
        functions.loops.add(callbacks)
        agent.begin_work(module)

    owner = module.CallbackList
    follow(owner, "on_train_batch_begin", begin_batch, undo)
    follow(owner, "on_train_batch_end", lambda _: agent.end_optimizer_step(module), undo)
    follow(owner, "on_train_end", functions.loops.discard, undo)
    undo.callback(functions.loops.clear)


PATCHES = {
    "keras.src.layers.layer": patch_layers,
    "keras.src.optimizers.base_optimizer": patch_optimizers,
    "keras.src.callbacks.callback_list": patch_fit,
}
