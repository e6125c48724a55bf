"""Runs one tool on one program."""

import signal
import sys
import tempfile
import time
from dataclasses import dataclass, fields
from pathlib import Path

from process_tree import Measured, Watched, watch
from runs import ROOT

from peer.programs import Program, Truth
from peer.readers import UNREADABLE, Reading
from peer.tools import OUTPUT, Tool

CRASHES = (signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT)


@dataclass
class Attempt(Measured):
    """`trouble` says why its figures are not to be used."""

    began: float
    file_bytes: int
    truth: Truth | None
    trouble: str | None
    reading: Reading | None = None

    @property
    def work_seconds(self) -> float | None:
        """What the program measured of its own work, without its start and end."""
        return float(self.truth["total"]) if self.truth and not self.trouble else None


def trouble_with(run: Watched, has_worked: bool, limit_s: float) -> str | None:
    if run.status is None:
        return f"unfinished at {limit_s:g} s"
    if -run.status in CRASHES:
        return f"crashed: {signal.Signals(-run.status).name}"
    if has_worked:
        return None
    last_words = run.stderr.strip().rpartition("\n")[2].replace(f"{ROOT}/", "")
    return f"failed: status {run.status}" + (f", {last_words[:200]}" if last_words else "")


def why_unusable(tool: Tool) -> str | None:
    try:
        run = watch(tool.probe or [tool.python, "-c", ""], limit_s=60)
    except OSError as error:
        missing = str(error.filename).removeprefix(f"{ROOT}/")
        return f"{missing}: {error.strerror}; `make bench` installs it, some with micromamba"
    return trouble_with(run, run.status == 0, 60)


def attempt(tool: Tool, program: Program, *, reads: bool = False, patience: float = 1) -> Attempt:
    limit_s, began = program.limit_s * patience, time.time()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # What a killed tool leaves in TMPDIR goes with the folder.
        env = {**program.environment, "TMPDIR": name}
        run = watch(tool.command(program), cwd=folder, env=env, own=tool.own, limit_s=limit_s)
        outputs = [*folder.glob(f"{OUTPUT}*"), *folder.glob(f"{OUTPUT}/**/*")]
        file_bytes = sum(each.stat().st_size for each in outputs if each.is_file())
        truth = program.truth(run.stdout, folder) if program.truth else None
        # Where a tool is timed, one that wrote nothing must not look cheap.
        has_profiled = file_bytes > 0 or not tool.read or not (program.rounds and program.truth)
        has_worked = (truth is not None or not program.truth) and has_profiled
        trouble = trouble_with(run, has_worked, limit_s)
        reading = None
        if reads and tool.read and not trouble:
            try:
                reading = tool.read(folder / OUTPUT, program.script)
            except UNREADABLE as error:
                print(
                    f"  {tool.name} left no profile of {program.name}: {error!r}", file=sys.stderr
                )
    return Attempt(
        **{each.name: getattr(run, each.name) for each in fields(Measured)},
        began=began,
        file_bytes=file_bytes,
        truth=truth,
        trouble=trouble,
        reading=reading,
    )
