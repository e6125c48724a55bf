"""Runs boundby beside the other profilers, and prints the tables of docs/peers.md.

Fails only if boundby itself, or a plain run, fails. Progress goes to standard error.
"""

import argparse
import math
import random
import signal
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from peer import traces
from peer.attempts import Attempt, attempt, why_unusable
from peer.programs import PEERS_PYTHON, PROGRAMS, Program, copy_pyperformance
from peer.questions import is_asked, is_questioned
from peer.results import Pair, Results, load
from peer.tables import Tables
from peer.tools import TOOLS, Tool, is_peer, plain_beside
from runs import BUILD


def neighbours(tools: list[Tool], index: int) -> Iterator[tuple[list[Tool], list[Tool]]]:
    """The tool, if any, to run before and after each plain run of a round. Every other round
    mirrors the one before, so that a machine's drift favours none."""
    for plain in dict.fromkeys(map(plain_beside, tools)):
        order = [tool for tool in tools if plain_beside(tool) is plain]
        random.Random(index // 2).shuffle(order)
        for at in range(0, len(order), 2):
            first, second = order[at : at + 1], order[at + 1 : at + 2]
            yield (second, first) if index % 2 else (first, second)


@dataclass
class Session:
    results: Results
    path: Path
    rounds: int | None
    patience: float
    deadline: float
    round_seconds: dict[str, float] = field(default_factory=dict)

    def attempt(self, tool: Tool, program: Program) -> Attempt:
        run = attempt(tool, program, reads=is_questioned(program), patience=self.patience)
        outcome = run.trouble or f"{run.seconds:.2f} s"
        print(f"{program.name}: {tool.name}: {outcome}", file=sys.stderr, flush=True)
        return run

    def plain(self, tool: Tool, program: Program) -> Attempt:
        run = attempt(plain_beside(tool), program, patience=self.patience)
        if run.trouble:
            sys.exit(f"a plain run of {program.name}: {run.trouble}; on a busy machine, --patience")
        return run

    def keep(self, *pairs: Pair) -> None:
        self.results.pairs += pairs
        self.results.save(self.path)

    def is_due(self, tool: Tool, program: Program, index: int) -> bool:
        """One that was cut off is not waited for again."""
        done = self.results.of(tool, program)
        return len(done) <= index and all(each.run.status is not None for each in done)

    def time_round(self, tools: list[Tool], program: Program, index: int) -> None:
        """A first round always runs, and a later one if it is likely to end in time."""
        due = [tool for tool in tools if self.is_due(tool, program, index)]
        start = time.monotonic()
        if not due or (index and start + self.round_seconds.get(program.name, 0) > self.deadline):
            return
        if program.name not in self.round_seconds:
            self.plain(due[0], program)  # Fills the page cache.
        for before, after in neighbours(due, index):
            runs = [(tool, self.attempt(tool, program)) for tool in before]
            plain = self.plain([*before, *after][0], program)
            runs += [(tool, self.attempt(tool, program)) for tool in after]
            self.keep(*(Pair(tool.name, program.name, run, plain) for tool, run in runs))
        self.round_seconds[program.name] = time.monotonic() - start

    def time(self, tools: dict[str, list[Tool]], programs: list[Program]) -> None:
        """Each program gets the same share of its rounds, however soon the time runs out."""
        counts = {each.name: self.rounds or each.rounds for each in programs}
        rounds = [(each, index) for each in programs for index in range(counts[each.name])]
        for program, index in sorted(rounds, key=lambda each: each[1] / counts[each[0].name]):
            self.time_round(tools[program.name], program, index)

    def ask(self, tools: list[Tool], program: Program) -> None:
        for tool in tools:
            if is_asked(tool, program) and self.is_due(tool, program, 0):
                self.keep(Pair(tool.name, program.name, self.attempt(tool, program), None))

    def summarise(self, trace: str) -> None:
        done = sum(each.trace == trace for each in self.results.summaries)
        for index in range(done // len(traces.SUMMARISERS), self.rounds or traces.ROUNDS):
            print(f"{trace}: round {index + 1}", file=sys.stderr, flush=True)
            order = sorted(traces.SUMMARISERS, reverse=bool(index % 2))
            self.results.summaries += [traces.summarise(t, trace, self.patience) for t in order]
            self.results.save(self.path)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    tools = [each.name for each in TOOLS]
    programs = [*(each.name for each in PROGRAMS), *traces.TRACES]
    for flag, names in (("--tools", tools), ("--programs", programs)):
        listing = "; ".join(names)
        parser.add_argument(
            flag, nargs="+", choices=names, default=names, metavar="NAME", help=f"among: {listing}"
        )
    parser.add_argument("--rounds", type=int, help="pairs for each figure, however long they take")
    parser.add_argument("--minutes", type=float, default=40, help="for the whole run (%(default)s)")
    parser.add_argument("--everything", action="store_true", help="every row on every program")
    parser.add_argument("--patience", type=float, default=1, help="multiplies the time limits")
    parser.add_argument(
        "--resume", action="store_true", help="keep the saved results, and run only what they lack"
    )
    parser.add_argument("--results", type=Path, default=BUILD / "peers.json", help="%(default)s")
    options = parser.parse_args()
    if (options.rounds is not None and options.rounds < 1) or not options.patience > 0:
        parser.error("--rounds and --patience must be above 0")
    return options


def main() -> int:
    options = parse_options()
    if not PEERS_PYTHON.exists():
        sys.exit("the other profilers are missing; `make bench` installs them")
    copy_pyperformance()
    # As an exception, so that what is running is ended too.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    tools = [each for each in TOOLS if each.name in options.tools]
    programs = [each for each in PROGRAMS if each.name in options.programs]
    wanted = [each for each in traces.TRACES if each in options.programs]
    present = [each for each in wanted if traces.path_of(each).exists()]
    unusable = {tool.name: reason for tool in tools if (reason := why_unusable(tool))}

    try:
        results = load(options.results)
    except (ValueError, LookupError, TypeError) as error:
        sys.exit(f"{options.results} does not hold this benchmark's results: {error!r}")

    def is_chosen(pair: Pair) -> bool:
        return pair.tool in options.tools and pair.program in options.programs

    if not options.resume:
        results.pairs = [each for each in results.pairs if not is_chosen(each)]
        results.summaries = [each for each in results.summaries if each.trace not in present]
    deadline = math.inf if options.rounds else time.monotonic() + 60 * options.minutes
    session = Session(results, options.results, options.rounds, options.patience, deadline)

    def is_run(tool: Tool, program: Program) -> bool:
        is_wanted = options.everything or not tool.only or program in tool.only
        return is_wanted and tool.name not in unusable and tool.runs(program)

    able = {each.name: [tool for tool in tools if is_run(tool, each)] for each in programs}
    for trace in present:
        session.summarise(trace)
    for program in programs:
        if not program.rounds:
            session.ask(able[program.name], program)
    session.time(able, [each for each in programs if each.rounds])

    Tables(results, tools, programs, present, unusable).print_all()
    if absent := [each for each in wanted if each not in present]:
        print(f"\nNot compared with HTA, since {traces.FOLDER} lacks them: {', '.join(absent)}.")
    ours = {tool.name for tool in tools if not is_peer(tool)}
    return any(each.run.trouble for each in results.pairs if is_chosen(each) and each.tool in ours)


if __name__ == "__main__":
    sys.exit(main())
