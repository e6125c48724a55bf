"""The costs that are reported, each worked out from a tool's pairs on one program."""

import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from scipy.stats import t as student

from peer.attempts import Attempt
from peer.programs import Program
from peer.results import Results
from peer.tools import TOOLS, Tool, plain_beside


class Estimate(NamedTuple):
    """Where it `has_spread`, `low` and `high` say something of the noise."""

    value: float
    low: float
    high: float
    has_spread: bool = True


def whole_pairs(results: Results, tool: Tool, program: Program) -> list[tuple[Attempt, Attempt]]:
    return [
        (each.run, each.plain)
        for each in results.of(tool, program)
        if each.plain and not each.run.trouble and not each.plain.trouble
    ]


def plain_noise(results: Results, tool: Tool, program: Program) -> list[float]:
    """The logarithm of each plain run over the one before it, on the tool's interpreter."""
    alike = (each for each in TOOLS if plain_beside(each) is plain_beside(tool))
    plains = (pair.plain for each in alike for pair in results.of(each, program))
    seconds = {each.began: each.work_seconds for each in plains if each and each.work_seconds}
    return [math.log(seconds[b] / seconds[a]) for a, b in pairwise(sorted(seconds))]


def slowdown(results: Results, tool: Tool, program: Program) -> Estimate | None:
    """The geometric mean, with Student's 95% interval.

    A few rounds say little of their own spread, and may agree by chance. So the spread is taken to
    be at least that of the plain runs, of which there are many.
    """
    logs = [
        math.log(run.work_seconds / plain.work_seconds)
        for run, plain in whole_pairs(results, tool, program)
        if run.work_seconds and plain.work_seconds
    ]
    if not logs:
        return None
    mean, noise = statistics.fmean(logs), plain_noise(results, tool, program)
    # Neighbouring ratios share a run, which leaves about two thirds of their degrees of freedom.
    freedom = max(len(logs) - 1, len(noise) * 2 / 3)
    if not freedom:
        return Estimate(math.exp(mean), 0, math.inf)
    variance = max(
        statistics.variance(logs) if len(logs) > 1 else 0,
        statistics.fmean(each**2 for each in noise) if noise else 0,
    )
    margin = student.ppf(0.975, freedom) * math.sqrt(variance / len(logs))
    return Estimate(math.exp(mean), math.exp(mean - margin), math.exp(mean + margin))


Estimator = Callable[[Results, Tool, Program], Estimate | None]


def median_of(figure: Callable[[Attempt, Attempt], float], needs_own: bool = False) -> Estimator:
    """With the range of the rounds."""

    def estimate(results: Results, tool: Tool, program: Program) -> Estimate | None:
        values = [figure(run, plain) for run, plain in whole_pairs(results, tool, program)]
        if not values or (needs_own and not tool.own):
            return None
        return Estimate(statistics.median(values), min(values), max(values), len(values) > 1)

    return estimate


@dataclass(frozen=True)
class Measure:
    """Less is better. One that `is_of_work` says nothing of a program that does none."""

    title: str
    estimate: Estimator
    cell: str
    is_of_work: bool = True


MEASURES = [
    Measure("Slowdown", slowdown, "{value:.2f} ({low:.2f} to {high:.2f})"),
    Measure(
        "Added wall time, s",
        median_of(lambda run, plain: run.seconds - plain.seconds),
        "{value:.2f}",
        is_of_work=False,
    ),
    Measure(
        "Added CPU time, s",
        median_of(lambda run, plain: run.cpu_seconds - plain.cpu_seconds),
        "{value:.2f}",
        is_of_work=False,
    ),
    Measure(
        "Added memory, MB",
        median_of(lambda run, plain: (run.peak_bytes - plain.peak_bytes) / 1e6),
        "{value:.0f}",
    ),
    Measure(
        "CPU of its own processes, % of a core",
        median_of(lambda run, _: 100 * run.own_cpu_seconds / run.seconds, needs_own=True),
        "{value:.1f}",
    ),
    Measure(
        "Memory of its own processes, MB",
        median_of(lambda run, _: run.own_peak_bytes / 1e6, needs_own=True),
        "{value:.0f}",
    ),
    Measure("File size, kB", median_of(lambda run, _: run.file_bytes / 1e3), "{value:,.0f}"),
]
