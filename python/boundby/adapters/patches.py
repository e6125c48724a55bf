"""Changes that can be undone."""

from contextlib import ExitStack


def replace(owner: object, name: str, value: object, undo: ExitStack) -> None:
    """The attribute must be the owner's own, not one that it inherits."""
    undo.callback(setattr, owner, name, vars(owner)[name])
    setattr(owner, name, value)
