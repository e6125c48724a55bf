"""Records a block of the running program."""

import operator
import os
import threading
import warnings
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from . import _agent
from ._command import Error
from ._decorators import Function, around
from ._marks import region
from ._recorder import Recorder
from ._runs import Run, StrPath

INVITATION = "BOUNDBY_RECORDER"


def _restore_variable(name: str, ours: str, before: str | None) -> None:
    if os.environ.get(name) != ours:  # The program has changed it since.
        return
    if before is None:
        del os.environ[name]
    else:
        os.environ[name] = before


class _Recording:
    """There is at most one in a process. Failures are raised as Recorder raises them."""

    current: "_Recording | None" = None
    lock = threading.RLock()

    def __init__(self, path: str | None, rate: int | None) -> None:
        self.pid = os.getpid()
        self._agent = _agent.library()
        _agent.stop_hooks()  # Any that are on know the layers by an earlier recording's numbers.
        with ExitStack() as undo:
            self.recorder = Recorder(path, rate)
            undo.callback(self.recorder.close)
            # For CUDA, NVTX and the programs that start from now on.
            for name, value in self.recorder.environment.items():
                undo.callback(_restore_variable, name, value, os.environ.get(name))
                os.environ[name] = value
            with ExitStack() as on_failure:
                on_failure.callback(self._agent.boundby_block_disconnect)
                on_failure.callback(self._agent.boundby_block_end)
                if not self._agent.boundby_block_connect(os.environb[INVITATION.encode()]):
                    raise OSError("the recorder could not be reached")
                undo.callback(_agent.stop_hooks)
                _agent.start_hooks()
                self._agent.boundby_block_begin()
                on_failure.pop_all()
            self._undo = undo.pop_all()
        _Recording.current = self

    def finish(self) -> None:
        """A forked child only undoes what it has inherited, and is recorded for as long as its
        parent is."""
        with self._undo:
            try:
                if self.pid == os.getpid():
                    self._undo.callback(self._agent.boundby_block_disconnect)
                    self._agent.boundby_block_end()
                    self.recorder.wait()
            finally:
                if _Recording.current is self:
                    _Recording.current = None

    @classmethod
    def is_under_way(cls) -> bool:
        if _agent.library().boundby_is_recording():
            return True
        if cls.current and cls.current.pid != os.getpid():
            cls.current.finish()
        return cls.current is not None

    @classmethod
    def restart_after_fork(cls) -> None:
        cls.lock = threading.RLock()


os.register_at_fork(after_in_child=_Recording.restart_after_fork)


def _warn(message: str, stacklevel: int) -> None:
    warnings.warn(f"boundby: {message}", RuntimeWarning, stacklevel=stacklevel + 1)


class profile:
    """Records a block, with all its threads and the processes that it starts.

    For `with`, which gives the Run, or as a decorator. The profile replaces any at `path`, where
    %h, %p and %r are host, pid and rank; by default it gets a new name in the working folder.
    `rate` is in samples a second. The summary is shown at the end, unless `quiet`.

    Raises Error at the start if the path or rate is unusable. Any other failure is a warning, and
    the block runs all the same. Within another recording, the block becomes a region of that one.
    """

    def __init__(
        self, path: StrPath | None = None, *, rate: int | None = None, quiet: bool = False
    ) -> None:
        if callable(path):
            raise TypeError("as a decorator it needs brackets: @boundby.profile()")
        self._path = None if path is None else os.fsdecode(path)
        self._rate = None if rate is None else operator.index(rate)
        self._quiet = quiet
        self._open: tuple[_Recording | region | None, Run] | None = None

    def __call__(self, function: Function) -> Function:
        return around(function, partial(profile, self._path, rate=self._rate, quiet=self._quiet))

    def __enter__(self) -> Run:
        if self._open:
            raise Error("this block is open already; call boundby.profile() for each `with`")
        with _Recording.lock:
            try:
                if _Recording.is_under_way():
                    self._open = self._join()
                else:
                    recording = _Recording(self._path, self._rate)
                    self._open = recording, Run(recording.recorder.path)
            except OSError as error:
                _warn(f"the block is not recorded: {error}", 2)
                self._open = None, Run(None, str(error))
        return self._open[1]

    def _join(self) -> tuple[region, Run]:
        name = self._path or "boundby.profile"
        _warn(f"a recording is under way, so {name} is a region of it, with no file of its own", 3)
        outer = _Recording.current.recorder.path if _Recording.current else _agent.profile_path()
        span = region(name)
        span.__enter__()
        return span, Run(Path(outer) if outer else None, "another recording had just begun")

    def __exit__(self, *error: object) -> None:
        assert self._open
        (opened, run), self._open = self._open, None
        if isinstance(opened, region):
            opened.__exit__(*error)
        elif opened:
            self._finish(opened, run)

    def _finish(self, recording: _Recording, run: Run) -> None:
        try:
            with _Recording.lock:
                recording.finish()
        except OSError as error:
            _warn(f"recording stopped early: {error}", 3)
        if self._quiet or recording.pid != os.getpid():
            return
        try:
            run._announce()
        except (Error, OSError, ValueError) as error:  # Standard error may be closed, or ASCII.
            _warn(f"there is no summary: {error}", 3)
