"""The programs that the tools are run on, and what each says of its own run."""

import json
import os
import shutil
import sysconfig
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Any

from runs import BUILD, ROOT, WORKLOADS, Command

PEERS = BUILD / "peers"
PEERS_PYTHON = PEERS / "bin/python"
PEERS_PACKAGES = Path(sysconfig.get_path("platlib", vars={"platbase": str(PEERS)}))
SCRIPTS = ROOT / "bench/peer/scripts"
PYPERFORMANCE = BUILD / "pyperformance"
PYPERF_OUTPUT = "pyperf.json"

Truth = dict[str, Any]


class Needs(Enum):
    PYTHON = auto()
    PYPERF = auto()
    NUMBA = auto()
    TORCH = auto()


def printed(stdout: str, _folder: Path) -> Truth | None:
    """A tool's own lines may come before and after."""
    lines = (line for line in stdout.splitlines() if line.startswith('{"') and line.endswith("}"))
    return next(map(json.loads, lines), None)


def printed_by_version(stdout: str, folder: Path) -> Truth | None:
    if not (versions := printed(stdout, folder)):
        return None
    seconds = {name: figures["seconds"] for name, figures in versions.items()}
    return {**seconds, "total": sum(seconds.values())}


def saved_by_pyperf(_stdout: str, folder: Path) -> Truth | None:
    if not (folder / PYPERF_OUTPUT).exists():
        return None
    saved = json.loads((folder / PYPERF_OUTPUT).read_text())
    return {"total": saved["benchmarks"][0]["runs"][0]["values"][0] * saved["metadata"]["loops"]}


@dataclass(frozen=True)
class Program:
    """One with `rounds` is timed in up to that many pairs. Any other is only for questions."""

    name: str
    script: Path
    arguments: Command = ()
    needs: Needs = Needs.PYTHON
    limit_s: float = 10
    rounds: int = 0
    truth: Callable[[str, Path], Truth | None] | None = printed

    @property
    def environment(self) -> dict[str, str]:
        """Scalene starts PyTorch's profiler wherever it can, so PyTorch is lent only on need."""
        lent = {Needs.TORCH: sysconfig.get_path("platlib"), Needs.PYPERF: str(PEERS_PACKAGES)}
        return {**os.environ, "PYTHONPATH": lent.get(self.needs, ""), "HF_HUB_OFFLINE": "1"}

    def line_of(self, text: str) -> int:
        lines = self.script.read_text().splitlines()
        return next(number for number, line in enumerate(lines, 1) if text in line)


def copy_pyperformance() -> None:
    """Scalene records nothing of a script that lies in site-packages."""
    installed = PEERS_PACKAGES / "pyperformance/data-files/benchmarks"
    shutil.copytree(installed, PYPERFORMANCE, dirs_exist_ok=True)


def pyperformance(name: str, loops: int) -> Program:
    """As one of pyperf's workers, which times the benchmark in its own process."""
    script = PYPERFORMANCE / f"bm_{name}/run_benchmark.py"
    worker = f"--worker --warmups 0 --values 1 --loops {loops} --output {PYPERF_OUTPUT}".split()
    return Program(name, script, worker, Needs.PYPERF, rounds=6, truth=saved_by_pyperf)


def known(case: str, needs: Needs = Needs.PYTHON, limit_s: float = 10) -> Program:
    return Program(case, SCRIPTS / "known.py", [case], needs, limit_s)


CALLS = Program("calls", WORKLOADS / "calls.py", ["12"], rounds=8)
FUSED = Program(
    "fused", WORKLOADS / "fused.py", ["1000000", "60"], Needs.NUMBA, 15, 4, printed_by_version
)
TRAIN = Program("train", WORKLOADS / "train.py", ["--steps", "20"], Needs.TORCH, 25, rounds=6)
TRANSFORMER = Program(
    "transformer", ROOT / "tests/programs/models/reference.py", ["transformer"], Needs.TORCH, 30, 4
)
EMPTY = Program("empty", SCRIPTS / "empty.py", rounds=6, truth=None)
CAUSES = Program("causes", WORKLOADS / "causes.py", ["0.3"])
SLOW_DATA = Program(
    "slow_data", WORKLOADS / "train.py", ["--slow-data", "--steps", "5"], Needs.TORCH, 25
)
EXITS, DIES, RECURSES = known("exits"), known("dies"), known("recurses")
TRAINS_AND_EXITS = known("trains_and_exits", Needs.TORCH, 25)
TRAINS_AND_DIES = known("trains_and_dies", Needs.TORCH, 25)

PROGRAMS = [
    CALLS,
    pyperformance("richards", 10),
    pyperformance("nbody", 6),
    pyperformance("json_dumps", 50),
    FUSED,
    TRAIN,
    TRANSFORMER,
    EMPTY,
    CAUSES,
    SLOW_DATA,
    EXITS,
    DIES,
    RECURSES,
    TRAINS_AND_EXITS,
    TRAINS_AND_DIES,
]
