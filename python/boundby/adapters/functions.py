"""Finds steps in the calls of compiled functions, inside which no Python of ours can run."""

import weakref
from functools import partial
from typing import Any

import _boundby_agent as agent

# The training loops of a framework's own that are running. They know better what a step is.
loops: weakref.WeakSet[Any] = weakref.WeakSet()

_training: dict[int, weakref.ref[Any]] = {}  # By id(), since a callable's hash can be slow.


def note_gradients(function: object) -> None:
    """A function that takes gradients outranks those that initialise, prepare or evaluate."""
    if id(function) not in _training:
        _training[id(function)] = weakref.ref(function, partial(_training.pop, id(function)))


def end_call(function: object, token: object) -> None:
    """Calls with the same token are those of one step function."""
    if loops:
        return
    if id(function) in _training:
        agent.end_optimizer_step(token)
    else:
        agent.end_model_step(token)
