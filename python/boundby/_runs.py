"""Saved profiles."""

import json
import os
import sys
from pathlib import Path
from typing import Any

from . import _command

StrPath = str | os.PathLike[str]


def ipython_shell() -> Any:
    """None outside IPython."""
    find = getattr(sys.modules.get("IPython"), "get_ipython", None)
    return find() if find else None


class Run:
    """A profile on disk, which may still be growing. Each method reads it anew, or raises Error."""

    def __init__(self, path: Path | None, absence: str = "") -> None:
        self._path = path
        self._absence = absence  # Why there is no path.
        self._summary_options: tuple[str, ...] = ()

    @property
    def path(self) -> Path:
        if self._path is None:
            raise _command.Error(f"there is no profile: {self._absence}")
        return self._path

    def report(self) -> dict[str, Any]:
        """What `boundby report --json` gives."""
        report: dict[str, Any] = json.loads(self._print("--json"))
        return report

    def summary(self) -> str:
        """What `boundby report` prints."""
        return self._print(*self._summary_options)

    def table(self, by: str, top: int | None = None) -> str:
        """What `boundby report --by BY --top TOP` prints."""
        return self._print(f"--by={by}", *(() if top is None else (f"--top={top}",)))

    def _print(self, *options: str, **streams: Any) -> str:
        try:
            shown = self.path.relative_to(Path.cwd())
        except (ValueError, OSError):
            shown = self.path
        return _command.finish(_command.start("report", *options, "--", str(shown), **streams))

    def _announce(self) -> None:
        """Shows the summary of one that has just been saved, where the user is looking."""
        self._summary_options = ("--saved",)
        if ipython_shell():
            sys.modules["IPython.display"].display(self)
        elif sys.stderr and sys.stderr.isatty():  # For its width and colours.
            sys.stderr.flush()
            self._print(*self._summary_options, stdout=sys.stderr)
        elif sys.stderr:
            sys.stderr.write(self.summary())

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        page = self._print("--notebook", *self._summary_options)
        return {"text/plain": self.summary().rstrip(), "text/html": page}

    def __repr__(self) -> str:
        return f"<boundby.Run {self._path or 'with no profile'}>"


def load(path: StrPath) -> Run:
    """Any profile, however it was made. Raises OSError if there is no such file."""
    os.stat(path)
    return Run(Path(path).absolute())
