"""Models as tables: one in detail, or many at a line each.

Whatever came from an event goes in as ``Text``, since rich reads markup in a plain string.
"""

from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size
from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from streameval.accumulators import METRICS
from streameval.monitor import elapsed

from ...reporting import printable
from .confusion import GAP, confusion
from .received import HISTORY, Line, Message, Model
from .text import reading, span, sparklines

Columns = dict[str, list[str]]
"""Cells by their heading."""

NAME_WIDTH = 10
VALUE_WIDTH = 8
SHORTEST_TREND = 8
LONGEST_OVERVIEW_TREND = 40
NARROWEST_SIDE = 36
TABLE_WIDTH = 72
"""What a model's table keeps for itself when the confusion matrix stands beside it."""

INTERVAL = "95% interval"

CELLS = {"tp", "fp", "tn", "fn"}
"""The metrics that the confusion matrix shows."""


def least_height(model: Model) -> int:
    """A panel's borders, the heading, the counts of rows and the headline metrics."""
    return 4 + model.is_waiting + len(model.headlines)


def model_panel(model: Model, width: int, height: int) -> Panel:
    """Fill the room with the headline metrics, then the confusion, then the other metrics."""
    inner_width, spare = width - 4, height - least_height(model)
    first, window = next(iter(model.windows.items()))
    below = confusion(first, window, inner_width, spare - 1)
    side = inner_width - TABLE_WIDTH - 2 * GAP
    beside = confusion(first, window, side, height - 2 if side >= NARROWEST_SIDE else 0)
    body: RenderableType
    if beside.lines and (beside.whole or not below.whole):
        side = min(side, max(line.cell_len for line in beside.lines))
        body = Table.grid(padding=(0, 2 * GAP))
        body.add_column()
        body.add_column(width=side)
        body.add_row(_metrics(model, inner_width - side - 2 * GAP, spare), lines(beside.lines))
    elif below.lines:
        table = _metrics(model, inner_width, spare - len(below.lines) - 1)
        body = Group(table, Text(), lines(below.lines))
    else:
        body = _metrics(model, inner_width, spare)
    return Panel(
        body,
        title=Text.assemble((shorten(model.name, width - 18), "bold"), (f" {model.task}", "dim")),
        title_align="left",
        subtitle=Text(f"trends over {elapsed(model.times[-1] - model.times[0])}", "dim"),
        subtitle_align="right",
        border_style="bright_black",
        width=width,
    )


def overview(label: str, rows: Sequence[Line], metrics: Sequence[str], width: int) -> Table:
    """A line each for windows or segments, with a trend of the first metric."""
    readings = {name: [reading(row.window["metrics"], name) for row in rows] for name in metrics}
    lead, *others = metrics
    pending = [row.window.get("pending") for row in rows]
    names = [
        row.model if not at or row.model != rows[at - 1].model else ""
        for at, row in enumerate(rows)
    ]
    columns = {
        "model": [shorten(name, width // 3) for name in names],
        label: [shorten(row.label, width // 3) for row in rows],
        "rows": [f"{row.window['n']:,}" for row in rows],
        **({"pending": list(map(_count, pending))} if any(pending) else {}),
        lead: readings[lead],
        "": [" " * SHORTEST_TREND] * len(rows),
        **{name: readings[name] for name in others},
        f"{lead} {INTERVAL}": [span(_interval(row.window, lead)) for row in rows],
    }
    if not any(columns[f"{lead} {INTERVAL}"]):
        columns.popitem()
    shown, room = fitting(columns, width + GAP)
    if "" in shown:
        series = [row.past[lead] for row in rows]
        shown[""] = sparklines(series, min(SHORTEST_TREND + room, LONGEST_OVERVIEW_TREND))

    table = plain_table()
    for heading in shown:
        style = {"model": "bold", "": "cyan"}.get(heading, "")
        left = heading in ("model", label, "")
        table.add_column(
            Text(heading), justify="left" if left else "right", style=style, no_wrap=True
        )
    for row in zip(*shown.values(), strict=True):
        table.add_row(*map(Text, row))
    return table


def fitting(columns: Columns, room: int) -> tuple[Columns, int]:
    """The first columns that fit, each with a gap, and the room that is left."""
    shown = {}
    for heading, cells in columns.items():
        if (needed := GAP + max(map(cell_len, (heading, *cells)))) > room:
            break
        room -= needed
        shown[heading] = cells
    return shown, room


def lines(texts: Sequence[Text]) -> Text:
    """Lines that are cut at the edge rather than wrapped, so that their height is known."""
    return Text("\n", no_wrap=True, overflow="ellipsis").join(texts)


def _metrics(model: Model, width: int, extra: int) -> Table:
    """A row for each headline metric and ``extra`` others, and a column for each window."""
    others = [m.name for m in METRICS[model.task] if not m.headline and m.name not in CELLS]
    metrics = model.headlines + others[: max(extra, 0)]
    counts = {"rows": "n", "pending": "pending"} if model.is_waiting else {"rows": "n"}
    label_width = max(NAME_WIDTH, *map(len, metrics))
    room = width - label_width
    columns: Columns = {}
    widths = []
    for name, window in model.windows.items():
        cells = [_count(window.get(key)) for key in counts.values()]
        cells += [reading(window["metrics"], metric) for metric in metrics]
        needed = max(VALUE_WIDTH, *map(len, (printable(name), *cells)))
        if columns and GAP + needed > room:
            break
        room -= GAP + needed
        columns[name] = cells
        widths.append(needed)

    # Windows get their intervals in turn, for as long as the first still has room for a sparkline.
    intervals: Columns = {}
    for name in columns:
        cells = [""] * len(counts) + [span(_interval(model.windows[name], m)) for m in metrics]
        if (needed := GAP + max(map(len, (INTERVAL, *cells)))) > room - GAP - SHORTEST_TREND:
            break
        room -= needed
        intervals[name] = cells

    # Every window gets a sparkline if each is then long enough to read; otherwise the first does.
    trended = list(columns)
    if room // len(trended) - GAP < SHORTEST_TREND:
        trended = trended[:1] if room - GAP >= SHORTEST_TREND else []
    trend = min(room // max(len(trended), 1) - GAP, HISTORY)

    table = plain_table()
    left_out = len(model.windows) - len(columns)
    corner = Text(f"+{left_out} window{'s' * (left_out > 1)}" if left_out else "", "dim")
    # Where not even one window fits, the names give way and the numbers stay whole.
    table.add_column(corner, width=label_width + min(room, 0), no_wrap=True)
    for name, needed in zip(columns, widths, strict=True):
        table.add_column(Text(printable(name)), justify="right", width=needed, no_wrap=True)
        if name in intervals:
            table.add_column(Text(INTERVAL, "not bold"), no_wrap=True, style="dim")
        if name in trended:
            table.add_column(width=trend, no_wrap=True, style="cyan")
    for index, metric in enumerate([*counts, *metrics]):
        series = [model.past(name, metric) if metric in metrics else () for name in trended]
        trends = dict(zip(trended, sparklines(series, trend), strict=True))
        style = "bold" if metric in model.headlines else "dim" if metric in counts else ""
        row = [Text(metric, style)]
        for name, cells in columns.items():
            row.append(Text(cells[index], style))
            if name in intervals:
                row.append(Text(intervals[name][index]))
            if name in trends:
                row.append(Text(trends[name]))
        table.add_row(*row)
    return table


def _interval(window: Message, metric: str) -> list[float] | None:
    interval: list[float] | None = window.get("intervals", {}).get(metric)
    return interval


def _count(count: int | None) -> str:
    return "" if count is None else f"{count:,}"


def plain_table() -> Table:
    return Table(box=None, pad_edge=False, padding=(0, GAP // 2), header_style="bold cyan")


def shorten(name: str, width: int) -> str:
    """Cut a name in the middle, since versions of one model differ at the end."""
    if cell_len(name) <= width:
        return name
    head = (width - 1) // 3
    tail = set_cell_size(name[::-1], width - 1 - head)[::-1]
    return f"{set_cell_size(name, head)}…{tail}"
