"""The confusion matrix, or its commonest mistakes where the matrix would not fit."""

from typing import NamedTuple

import numpy as np
from rich.cells import cell_len
from rich.text import Text

from ...reporting import printable
from .received import Message

GAP = 2
LONGEST_LABEL = 16
SHORTEST_HEADING = 4
MOST_MISTAKES = 10

# A mistake stands out once it takes this share of its true class.
NOTABLE_SHARE = 0.05


class Drawing(NamedTuple):
    lines: list[Text]
    whole: bool = False
    """Whether the lines hold the matrix itself."""


def confusion(name: str, window: Message, width: int, height: int) -> Drawing:
    """A window's confusion in at most this room; no lines if it has none or nothing fits."""
    table = window.get("confusion")
    if not table or not table["classes"] or height < 3:
        return Drawing([])
    labels = [printable(str(label)) for label in table["classes"]]
    counts = np.asarray(table["counts"], dtype=np.float64)
    if len(labels) + 2 <= height and (matrix := _matrix(labels, counts, width)):
        title = f"window {printable(name)}: true ↓ predicted →"
        return Drawing([Text(title, "dim"), *matrix], whole=True)
    named = len(labels) - ("left_out" in table)
    title = f"window {printable(name)}: top mistakes, {named + table.get('left_out', 0):,} classes"
    mistakes = _mistakes(labels[:named], counts, width, min(height - 1, MOST_MISTAKES))
    return Drawing([Text(title, "dim"), *mistakes])


def _matrix(labels: list[str], counts: np.ndarray, width: int) -> list[Text]:
    cells = [[_count(count) for count in row] for row in counts]
    margin = min(max(map(cell_len, labels)), LONGEST_LABEL)
    narrowest = max(min(margin, SHORTEST_HEADING), *(len(cell) for row in cells for cell in row))
    column = min(max(margin, narrowest), (width - margin) // len(labels) - GAP)
    if column < narrowest:
        return []
    headings = (_fit(label, column) for label in labels)
    lines = [Text(" " * margin + "".join(_right(text, column) for text in headings), "bold")]
    for true, row in enumerate(counts):
        label = _fit(labels[true], margin)
        line = Text.assemble((label + " " * (margin - cell_len(label)), "bold"))
        notable = NOTABLE_SHARE * row.sum()
        for predicted, count in enumerate(row):
            style = "green" if predicted == true else "red" if count >= notable else ""
            line.append(_right(cells[true][predicted], column), style if count else "dim")
        lines.append(line)
    return lines


def _mistakes(labels: list[str], counts: np.ndarray, width: int, most: int) -> list[Text]:
    trues, predictions = np.nonzero(counts[: len(labels), : len(labels)])
    wrong = trues != predictions
    trues, predictions = trues[wrong], predictions[wrong]
    room = max(SHORTEST_HEADING, min(LONGEST_LABEL, (width - 30) // 2))
    lines = []
    for i in np.argsort(-counts[trues, predictions], kind="stable")[:most]:
        true, predicted = trues[i], predictions[i]
        count = counts[true, predicted]
        lines.append(
            Text.assemble(
                (f"{_count(count):>7}  ", "red"),
                f"{_fit(labels[true], room)} taken for {_fit(labels[predicted], room)}",
                (f" ({count / counts[true].sum():.0%})", "dim"),
            )
        )
    return lines or [Text("none", "green")]


def _count(count: float) -> str:
    """A cell is a sum of weights, so it need not be whole."""
    if count >= 1e12 or (count < 100 and count % 1):
        return f"{count:.3g}"
    return f"{count:,.0f}"


def _fit(label: str, width: int) -> str:
    text = Text(label)
    text.truncate(width, overflow="ellipsis")
    return text.plain


def _right(text: str, width: int) -> str:
    return " " * (GAP + width - cell_len(text)) + text
