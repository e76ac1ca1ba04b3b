"""One whole screen of the live view: the service's state, its models, and what it refused."""

import textwrap
from collections.abc import Sequence
from itertools import groupby

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from ..reporting import printable
from .board import Board, Model
from .tables import least_height, lines, model_panel, overview
from .text import elapsed

PANEL_WIDTH = 80
"""The least width of each of several panels that stand side by side."""


def screen(
    board: Board, now: float, *, source: str, note: Text | None, width: int, height: int
) -> Group:
    """Lay the board out in at most ``width`` by ``height`` cells, under an optional note."""
    top = [_headline(board, now, source), *([note] if note else [])]
    models = board.models
    if models and board.window and not any(board.window in model.windows for model in models):
        known = ", ".join(models[0].windows)
        top.append(Text(printable(f"There is no window {board.window}, only {known}."), "yellow"))
    bottom = _refusals(board, width, height // 8)
    if models:
        body = _models(models, width, height - len(top) - len(bottom))
    else:
        body = [Text(), Text(explanation(board, now, source))]
    return Group(lines(top), *body, *([lines(bottom)] if bottom else []))


def _headline(board: Board, now: float, source: str) -> Text:
    state = board.state(now)
    if state == "waiting":
        return Text.assemble(("○ waiting", "bold yellow"), "  ", (printable(source), "dim"))
    if state == "quiet":
        return Text.assemble(
            (f"● nothing heard for {elapsed(board.silence(now))}", "bold red"),
            ("  these numbers are stale  " if board.models else "  ", "red"),
            (printable(source), "dim"),
        )
    line = Text.assemble(("● live", "bold green"))
    if board.status:
        line.append(f"  {board.status['received']:,} events")
    if board.rate is not None:
        rate = f"{board.rate:,.0f}" if board.rate >= 1 else f"{board.rate:.1g}"
        line.append(f", {rate} a second" if board.rate else ", none arriving")
    return line.append(f"  {printable(source)}", "dim")


def explanation(board: Board, now: float, source: str) -> str:
    """Why there are no fresh numbers to show."""
    source = printable(source)
    match board.state(now):
        case "waiting":
            return f"Waiting for a service at {source}. Is `streameval serve` running?"
        case "quiet":
            return f"The service at {source} has gone quiet. Waiting for it to come back."
        case "live" if board.status.get("received", 0) > board.status.get("rejected", 0):
            return f"The service at {source} has events, but none for a model watched here."
        case _:
            return f"The service at {source} is up. Waiting for its first prediction."


def _refusals(board: Board, width: int, height: int) -> list[Text]:
    refusals = board.refusals()
    shown = [Text(counts, "red") for counts in refusals[:1]]
    for cause in refusals[1:]:
        if (room := height - len(shown)) > 0:
            parts = textwrap.wrap(cause, max(width - 2, 2), max_lines=room, placeholder="…")
            shown += [Text(f"  {part}", "dim") for part in parts]
    return shown


def _models(models: Sequence[Model], width: int, height: int) -> list[RenderableType]:
    across = max(1, min(len(models), width // PANEL_WIDTH))
    down = -(-len(models) // across)
    if height // down < max(map(least_height, models)):
        return _overviews(models, width, height)
    grid = Table.grid()
    for start in range(0, len(models), across):
        row = models[start : start + across]
        grid.add_row(*(model_panel(model, width // across, height // down) for model in row))
    return [grid]


def _overviews(models: Sequence[Model], width: int, height: int) -> list[RenderableType]:
    room = height - len({model.task for model in models})
    shown = models if len(models) <= room else models[: max(room - 1, 1)]
    by_task = groupby(sorted(shown, key=lambda model: model.task), key=lambda model: model.task)
    windows = max(1, room // len(models))
    parts: list[RenderableType] = [overview(list(group), width, windows) for _, group in by_task]
    if hidden := len(models) - len(shown):
        more = f"… and {hidden:,} more; choose with --stream or --model"
        parts.append(lines([Text(more, "yellow")]))
    return parts
