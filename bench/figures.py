"""Prints what a benchmark measured, and judges it against its limit."""

import statistics
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass
class Figure:
    name: str
    unit: str
    values: list[float]
    limit: float | None = None  # Past it, the benchmark fails.
    aim: float | None = None

    @property
    def median(self) -> float:
        return statistics.median(self.values)

    @property
    def missed(self) -> bool:
        return self.limit is not None and self.median > self.limit

    def __str__(self) -> str:
        row = f"  {self.name:<36}{self.median:9.3f} {self.unit:<7}"
        if len(self.values) > 1:
            row += f"{min(self.values):8.3f} to {max(self.values):<8.3f}"
        if self.limit is not None:
            row += f" limit {self.limit:g}: {'MISSED' if self.missed else 'met'}"
        if self.aim is not None:
            row += f" aim {self.aim:g}: {'missed' if self.median > self.aim else 'met'}"
        return row.rstrip()


def show(title: str, figures: Iterable[Figure]) -> bool:
    """Prints each as it comes, and gives whether all are within their limits."""
    print(f"\n{title}", flush=True)
    holds = True
    for figure in figures:
        print(figure, flush=True)
        holds &= not figure.missed
    return holds


def tell(what: str, value: float, unit: str, most: float | None = None) -> bool:
    """Prints a row of a table, and gives whether the figure is within its limit."""
    limit = "" if most is None else f"at most {most:g}"
    print(f"  {what:<36}{value:9.2f} {unit:<18}{limit}".rstrip(), flush=True)
    return most is None or value <= most
