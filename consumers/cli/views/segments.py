"""Puts segments in order, the worst first."""

from collections.abc import Iterable, Sequence

from streameval.accumulators import METRICS

from .received import Line, Model, headlines

FEWEST_ROWS = 30
"""With fewer rows a segment would be the worst by chance, so it comes after the others."""


def by_interest(task: str, lines: Sequence[Line]) -> list[str]:
    """A task's headline metrics, with AUC first and those that no line has last."""

    def absent(name: str) -> bool:
        return all(line.window["metrics"].get(name) is None for line in lines)

    return sorted(headlines(task), key=lambda name: (absent(name), not name.startswith("auc")))


def worst_first(task: str, models: Iterable[Model]) -> list[Line]:
    """The segments of these models that have rows, by the first metric of ``by_interest``."""
    lines = [line for model in models for line in model.segments if line.window["n"]]
    name = by_interest(task, lines)[0]
    sign = -1 if any(m.name == name and m.better == "lower" for m in METRICS[task]) else 1

    def place(line: Line) -> tuple[bool, bool, float]:
        value = line.window["metrics"].get(name)
        return value is None, line.window["n"] < FEWEST_ROWS, sign * (value or 0.0)

    return sorted(lines, key=place)
