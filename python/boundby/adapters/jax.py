"""JAX: tells the agent when one of the program's jitted functions has been called.

The functions are left as they are. Their dispatcher, in C++, has a hook that it calls after its
fast path, and Python sees the other calls: the first for each shape, and all that have effects.
"""

import sys
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from functools import wraps
from types import ModuleType
from typing import Any

import _boundby_agent as agent

from . import functions
from .patches import replace

# The function that runs the slow path, by release, and which argument is the program's function.
SLOW_PATHS = {"_run_python_pjit": 2, "_python_pjit_helper": 0}
JAXPR_IN_RESULT = 4

# Packages that jit small functions, many of which an eager step calls.
HELPERS = ("jax.", "optax.")

_takes_gradients: weakref.WeakKeyDictionary[Any, bool] = weakref.WeakKeyDictionary()


def token_of(function: object) -> object:
    """None for a helper, such as those of jax.numpy. A name, since a loop may jit anew."""
    if function is None or str(getattr(function, "__module__", "")).startswith(HELPERS):
        return None
    return getattr(function, "__qualname__", type(function))


def takes_gradients(jaxpr: Any, core: ModuleType) -> bool:
    if jaxpr not in _takes_gradients:
        names = (each for equation in jaxpr.eqns for each in equation.source_info.name_stack.stack)
        _takes_gradients[jaxpr] = any(
            each.name == "transpose" and type(each).__name__ == "Transform" for each in names
        ) or any(takes_gradients(each, core) for each in core.subjaxprs(jaxpr))
    return _takes_gradients[jaxpr]


def patch_slow_path(module: ModuleType, undo: ExitStack) -> None:
    name = next(each for each in SLOW_PATHS if hasattr(module, each))
    original, position, core = getattr(module, name), SLOW_PATHS[name], module.core
    is_outside_traces = core.trace_state_clean

    @wraps(original)
    def run(*args: Any, **kwargs: Any) -> Any:
        token = token_of(args[position]) if len(args) > position and is_outside_traces() else None
        if token is None:
            return original(*args, **kwargs)
        agent.begin_work(token)
        result = original(*args, **kwargs)
        try:
            if takes_gradients(result[JAXPR_IN_RESULT].jaxpr, core):
                functions.note_gradients(args[position])
        except Exception as error:
            agent.note(f"Steps may include calls that do not train ({error!a}).")
        functions.end_call(args[position], token)
        return result

    # Else JAX would take our frames for the program's, in its errors and in the code it generates.
    for each in module.source_info_util, module.traceback_util:
        each.register_exclusion(__file__.rpartition("/")[0])
    replace(module, name, run, undo)


def fast_path_hook(find_theirs: Callable[[], Any]) -> Callable[..., None]:
    """JAX's own hook checks for NaNs, where the program asks for that."""

    def after_call(jitted: object, args: object, kwargs: object, result: object) -> None:
        if theirs := find_theirs():
            theirs(jitted, args, kwargs, result)
        function = getattr(jitted, "_fun", None)
        if (token := token_of(function)) is not None:
            functions.end_call(function, token)

    return after_call


def patch_fast_path(module: ModuleType, undo: ExitStack) -> None:
    dispatcher = module.jax_jit
    if hasattr(module, "_post_hook_state"):
        # A setting of our own, since JAX resets its one whenever it turns those checks off.
        theirs = module._post_hook_state
        hook = fast_path_hook(lambda: theirs.value)
        dispatcher.set_post_hook_state(type(theirs)("boundby", hook, include_in_jit_key=False))
        undo.callback(dispatcher.set_post_hook_state, theirs)
    else:
        state = dispatcher.global_state()
        previous = state.post_hook
        state.post_hook = fast_path_hook(lambda: previous)
        undo.callback(module._update_debug_special_global, None)


def patch_precompiled(module: ModuleType, undo: ExitStack) -> None:
    """What jit(f).lower().compile() returns."""
    original = module.Compiled.__call__

    @wraps(original)
    def __call__(self: object, /, *args: Any, **kwargs: Any) -> Any:
        agent.begin_work(self)
        result = original(self, *args, **kwargs)
        functions.end_call(self, self)
        return result

    replace(module.Compiled, "__call__", __call__, undo)


def runs_eagerly() -> bool:
    """Also under grad() and vmap(), which hand each operation on at once."""
    core = sys.modules["jax._src.core"]
    trace = core.trace_ctx.trace
    while hasattr(trace, "parent_trace") and type(trace).__name__ != "DynamicJaxprTrace":
        trace = trace.parent_trace
    return isinstance(trace, core.EvalTrace)


PATCHES = {
    "jax._src.pjit": patch_slow_path,
    "jax._src.api": patch_fast_path,
    "jax._src.stages": patch_precompiled,
}
