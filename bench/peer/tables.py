"""Prints the results as Markdown."""

import os
import platform
import re
import statistics
import sysconfig
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path

from runs import plain

from peer import traces
from peer.measures import MEASURES, Measure
from peer.programs import PEERS_PACKAGES, Program
from peer.questions import ALL_QUESTIONS, QUESTIONS, Question
from peer.results import Results
from peer.tools import OURS, Tool, is_peer, ours_beside

NOT_OFFERED = "not offered"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """A row with nothing but its name is left out, and so is a table without rows."""
    if kept := [row for row in rows if any(row[1:])]:
        print(f"\n### {title}\n")
        print("|", " | ".join(header), "|")
        print("|---" * len(header) + "|")
        for row in kept:
            print("|", " | ".join(cell.replace("|", "\\|") for cell in row), "|")


def version_of(package: str) -> str:
    folders = [str(PEERS_PACKAGES), sysconfig.get_path("platlib")]
    return next((each.version for each in distributions(name=package, path=folders)), "absent")


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
        f"Linux {platform.release()}, Python {platform.python_version()}."
    )


@dataclass
class Tables:
    results: Results
    tools: list[Tool]
    programs: list[Program]
    traces: list[str]
    unusable: dict[str, str]

    def print_all(self) -> None:
        print(machine())
        print(self.rounds())
        print_table("Tools", ["Tool", "Version", "Rate"], map(self.about, self.tools))
        for measure in MEASURES:
            programs = self.programs_for(measure)
            rows = ([t.name, *(self.cost(measure, t, p) for p in programs)] for t in self.tools)
            print_table(measure.title, ["Tool", *(f"`{each.name}`" for each in programs)], rows)
        for title, questions in QUESTIONS.items():
            rows = ([t.name, *(self.answer(q, t) for q in questions)] for t in self.tools if t.read)
            answered = (row for row in rows if set(row[1:]) - {"", NOT_OFFERED})
            print_table(title, ["Tool", *(each.title for each in questions)], answered)
        print_table(
            f"A trace's summary, against HTA {version_of('holistictraceanalysis')}",
            ["Trace", "boundby", "HTA", "HTA without its imports", "HTA over boundby"],
            map(self.summary, self.traces),
        )
        print_table("Where boundby loses", ["In", "To"], self.losses())
        print_table("Failures", ["Tool", "Program", "What happened"], self.failures())

    def programs_for(self, measure: Measure) -> list[Program]:
        return [
            each for each in self.programs if each.rounds and (each.truth or not measure.is_of_work)
        ]

    def about(self, tool: Tool) -> list[str]:
        if tool.name in self.unusable:
            return [tool.name, f"Cannot run here: {self.unusable[tool.name]}", ""]
        asking = [tool.launcher[0] if tool.read and not is_peer(tool) else tool.python, "--version"]
        version = version_of(tool.package) if tool.package else plain(asking).stdout.strip()
        return [tool.name, version, tool.rate]

    def rounds(self) -> str:
        counts = {
            program.name: max(len(self.results.of(tool, program)) for tool in self.tools)
            for program in self.programs
            if program.rounds
        }
        return f"Rounds: {', '.join(f'{n} of `{name}`' for name, n in counts.items()) or 'none'}."

    def cost(self, measure: Measure, tool: Tool, program: Program) -> str:
        """A round that went wrong is told beside the others, which alone would flatter the tool."""
        pairs = self.results.of(tool, program)
        troubles = [each.run.trouble for each in pairs if each.run.trouble]
        estimate = measure.estimate(self.results, tool, program)
        cells = [measure.cell.format(**estimate._asdict())] if estimate else []
        cells = [re.sub(r"^-(?=[0.]+$)", "", each) for each in cells]  # No "-0".
        return "; ".join(cells + [each.partition(":")[0] for each in troubles[:1]])

    def answer(self, question: Question, tool: Tool) -> str:
        if answer := question.answer(tool, self.results):
            verdict = "yes" if answer.is_right else "**no**"
            return f"{verdict}, {answer.detail}" if answer.detail else verdict
        return "" if question.is_offered_by(tool) else NOT_OFFERED

    def summary(self, trace: str) -> list[str]:
        figures = {}
        for tool in traces.SUMMARISERS:
            runs = [e for e in self.results.summaries if (e.tool, e.trace) == (tool, trace)]
            if not runs or any(each.trouble for each in runs):
                return [f"`{trace}`", *["see the failures" if runs else ""] * 4]
            figures[tool] = (
                statistics.median(each.seconds for each in runs),
                statistics.median(each.work_seconds or 0 for each in runs),
                statistics.median(each.peak_bytes or 0 for each in runs) / 1e6,
            )
        (our_s, _, our_mb), (their_s, work_s, their_mb) = figures["boundby"], figures["HTA"]
        return [
            f"`{trace}`",
            f"{our_s:.2f} s, {our_mb:.0f} MB",
            f"{their_s:.2f} s, {their_mb:.0f} MB",
            f"{work_s:.2f} s",
            f"{their_s / our_s:.1f}x the time, {their_mb / our_mb:.1f}x the memory",
        ]

    def wins(self, measure: Measure, tool: Tool) -> str | None:
        """On how many programs its whole interval, or range, lies below boundby's.

        A single round has no range, so its win may be chance. To drop it would flatter boundby.
        """
        compared = wins = unsure = 0
        for program in self.programs_for(measure):
            theirs = measure.estimate(self.results, tool, program)
            ours = measure.estimate(self.results, ours_beside(tool), program)
            if theirs and ours:
                compared += 1
                if theirs.high < ours.low:
                    wins += 1
                    unsure += not (theirs.has_spread and ours.has_spread)
        caveat = f", {unsure} by a single round" if unsure else ""
        return f"{tool.name} ({wins} of {compared}{caveat})" if wins else None

    def losses(self) -> Iterator[list[str]]:
        peers = [*filter(is_peer, self.tools)]
        for measure in MEASURES:
            ahead = filter(None, (self.wins(measure, tool) for tool in peers))
            yield [measure.title.partition(",")[0], "; ".join(ahead)]
        for question in ALL_QUESTIONS:
            ours = question.answer(OURS, self.results)
            if ours and not ours.is_right:
                answers = {tool.name: question.answer(tool, self.results) for tool in peers}
                right = (name for name, answer in answers.items() if answer and answer.is_right)
                yield [question.title, "; ".join(right)]

    def failures(self) -> Iterator[list[str]]:
        for tool in self.tools:
            for program in self.programs:
                for pair in self.results.of(tool, program):
                    if pair.run.trouble and pair.run.status is not None:
                        yield [tool.name, f"`{program.name}`", pair.run.trouble]
        for each in self.results.summaries:
            if each.trouble and each.trace in self.traces:
                yield [each.tool, f"`{each.trace}`", each.trouble]
