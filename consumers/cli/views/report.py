"""One model's evaluation, for reading. Whatever came from a file goes in as ``Text``."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta

from rich.cells import cell_len
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from streameval.accumulators import METRICS
from streameval.monitor import DEFAULT_NAME

from ...reporting import printable
from .confusion import confusion
from .received import Message, headlines
from .tables import CELLS, INTERVAL, fitting, lines, plain_table
from .text import natural, number, reading

TALLEST_MATRIX = 32
LONGEST_NAME = 28
COUNTERS = {"duplicates": "duplicates", "corrected": "corrections"}


def name_of(snapshot: Message) -> str:
    stream = "" if snapshot["stream"] == DEFAULT_NAME else f"{snapshot['stream']}/"
    return printable(stream + snapshot["model"])


def model_report(
    snapshot: Message, periods: Sequence[Message], by_rows: bool, width: int
) -> Iterator[RenderableType]:
    """Its parts, to be printed with a blank line after each."""
    task, window, counters = snapshot["task"], snapshot["windows"]["all"], snapshot["counters"]
    facts = [task, f"{window['n']:,} rows"]
    facts += [f"{word}: {counters[name]:,}" for name, word in COUNTERS.items() if counters[name]]
    yield Text.assemble((f"model {name_of(snapshot)}", "bold"), "  ", (" · ".join(facts), "dim"))
    if findings := snapshot["findings"] + window["findings"]:
        yield Text("\n").join(Text(f"! {printable(each['text'])}", "yellow") for each in findings)
    if not window["n"]:
        return
    yield _metrics(task, window, width)
    if drawn := confusion("all", window, width, TALLEST_MATRIX).lines:
        yield lines(drawn)
    if best := window.get("best_threshold"):
        values = "  ".join(
            f"{m} {number(best['metrics'][m])}"
            for m in ("recall", "specificity", "precision", "f1")
        )
        yield Text.assemble(("best threshold ", "bold cyan"), f"{best['threshold']!r}:  {values}")
    if classes := window.get("per_class"):
        rows = [(str(c["class"]), {"n": c["support"], "metrics": c}) for c in classes]
        yield _breakdown("class", rows, ["precision", "recall", "f1", "auc"], width, "support")
    for tag, values in snapshot["segments"].items():
        rows = [(value, values[value]["all"]) for value in sorted(values, key=natural)]
        yield _breakdown(tag, rows, headlines(task), width)
    if periods:
        windows = [window for period in periods for window in period["windows"].values()]
        rows = list(zip(_period_names(windows, by_rows), windows, strict=True))
        yield _breakdown("period" if by_rows else "from (UTC)", rows, headlines(task), width)


def _metrics(task: str, window: Message, width: int) -> Table:
    table = plain_table()
    table.add_column("metric", no_wrap=True)
    table.add_column("value", justify="right", no_wrap=True)
    table.add_column(INTERVAL, no_wrap=True)
    explained = width >= 110
    if explained:
        table.add_column(style="dim")
    for metric in sorted(METRICS[task], key=lambda metric: not metric.headline):
        if metric.name not in CELLS:
            interval = " to ".join(map(number, window["intervals"].get(metric.name) or ()))
            cells = [metric.name, reading(window["metrics"], metric.name)]
            table.add_row(
                *(Text(cell, "bold" if metric.headline else "") for cell in cells),
                *[interval, metric.text][: 1 + explained],
            )
    return table


def _breakdown(
    heading: str,
    rows: Sequence[tuple[str, Message]],
    metrics: Sequence[str],
    width: int,
    counted: str = "rows",
) -> Table:
    """A line for each window. Metrics give way from the right, and a long name is folded."""
    windows = [window for _, window in rows]
    columns = {counted: [f"{window['n']:,.0f}" for window in windows]}
    if any(window.get("pending") for window in windows):
        columns["no label"] = [f"{window['pending']:,}" for window in windows]
    for metric in sorted(metrics, key=lambda name: not name.startswith("auc")):
        if any(window["metrics"][metric] is not None for window in windows):
            columns[metric] = [reading(window["metrics"], metric) for window in windows]
    names = [printable(heading), *(printable(name) for name, _ in rows)]
    margin = min(max(map(cell_len, names)), LONGEST_NAME)
    shown = fitting(columns, width - margin)[0] or {counted: columns[counted]}
    table = plain_table()
    table.add_column(Text(names[0]), width=margin, overflow="fold")
    for title in shown:
        table.add_column(title, justify="right", no_wrap=True)
    for row in zip(names[1:], *shown.values(), strict=True):
        table.add_row(*map(Text, row))
    return table


def _period_names(windows: Sequence[Message], by_rows: bool) -> list[str]:
    if by_rows:
        return [f"{window['start'] + 1:,.0f}–{window['end']:,.0f}" for window in windows]
    length = windows[0]["end"] - windows[0]["start"]
    shown = next((size for unit, size in ((86400, 10), (60, 16), (1, 19)) if not length % unit), 23)
    epoch = datetime.fromtimestamp(0, UTC)
    starts = (epoch + timedelta(seconds=max(window["start"], -6e10)) for window in windows)
    return [start.isoformat(" ", "milliseconds")[:shown] for start in starts]
