"""One model's evaluation, for reading. Whatever came from a file goes in as ``Text``."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from streameval.accumulators import METRICS
from streameval.monitor import DEFAULT_NAME

from ...reporting import counted, printable
from .confusion import GAP, confusion
from .received import Message, headlines
from .tables import CELLS, INTERVAL, fitting, lines, plain_table
from .text import natural, number, reading, span

TALLEST_MATRIX = 32
LONGEST_NAME = 28
ABOUT_ESTIMATES = ("estimate_withheld", "labels_off_pace", "calibration_changed")
COUNTERS = {"duplicates": "duplicates", "corrected": "corrections", "ignored": "ignored"}


def name_of(snapshot: Message) -> str:
    stream = "" if snapshot["stream"] == DEFAULT_NAME else f"{snapshot['stream']}/"
    return printable(stream + snapshot["model"])


def model_report(
    snapshot: Message, periods: Sequence[Message], timezone: str | None, width: int
) -> Iterator[RenderableType]:
    """Its parts, to be printed with a blank line after each. Periods of rows have no zone."""
    task, window, counters = snapshot["task"], snapshot["windows"]["all"], snapshot["counters"]
    facts = [task, counted(window["n"], "row")]
    facts += [f"{word}: {counters[name]:,}" for name, word in COUNTERS.items() if counters[name]]
    yield Text.assemble((f"model {name_of(snapshot)}", "bold"), "  ", (" · ".join(facts), "dim"))
    if findings := snapshot["findings"] + window["findings"]:
        yield Text("\n").join(Text(f"! {printable(each['text'])}", "yellow") for each in findings)
    if not window["n"]:
        return
    if compared := snapshot["comparison"]:
        title = f"against {printable(compared['champion'])}: {compared['verdict']}"
        yield Text.assemble((title, "bold cyan"), f"  {compared['reason']}")
    yield _metrics(task, window, width)
    if estimate := window.get("estimate"):
        ends = (f"{name} {span(x)}" for name, x in estimate["intervals"].items() if x)
        yield Text.assemble(("estimated, with the unlabelled rows: ", "bold cyan"), "  ".join(ends))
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
        yield from _periods(periods, timezone, width)


def _periods(periods: Sequence[Message], timezone: str | None, width: int) -> Iterator[Text]:
    """A table of the periods, and for each tag one of its values in each period."""
    [every], metrics = periods[0]["windows"], headlines(periods[0]["task"])
    windows = [period["windows"][every] for period in periods]
    names = _period_names(windows, timezone)
    heading = f"from ({timezone})" if timezone else "period"
    yield _breakdown(heading, list(zip(names, windows, strict=True)), metrics, width)
    doubts = defaultdict(list)
    for name, window in zip(names, windows, strict=True):
        for finding in window["findings"]:
            if finding["code"] in ABOUT_ESTIMATES:
                doubts[finding["text"]].append(name)
    for text, [first, *others] in doubts.items():
        more = f" and {len(others):,} more" * bool(others)
        yield Text(f"! {first}{more}: {printable(text)}", "yellow")
    for tag in periods[0]["segments"]:
        rows = [
            (f"{name}  {value}", period["segments"][tag][value][every])
            for name, period in zip(names, periods, strict=True)
            for value in sorted(period["segments"][tag], key=natural)
        ]
        yield _breakdown(f"{heading}, {tag}", rows, metrics, width, longest=LONGEST_NAME + 12)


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
            ends = None if metric.is_fact else window["intervals"].get(metric.name)
            interval = " to ".join(map(number, ends or ()))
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
    unit: str = "rows",
    longest: int = LONGEST_NAME,
) -> Text:
    """A line for each window. Metrics give way from the right, and a long name is folded. A table
    of rich's would take a millisecond for each line."""
    windows = [window for _, window in rows]
    columns = {unit: [f"{window['n']:,.0f}" for window in windows]}
    if any(window.get("pending") for window in windows):
        columns["no label"] = [f"{window['pending']:,}" for window in windows]
    for metric in sorted(metrics, key=lambda name: not name.startswith("auc")):
        if any(window["metrics"][metric] is not None for window in windows):
            columns[metric] = [reading(window["metrics"], metric) for window in windows]
    estimates = [(window.get("estimate") or {}).get("metrics", {}) for window in windows]
    outlook = {
        f"estimated {name}": [
            f"~{x[name]:.3f}" if x.get(name) is not None else "" for x in estimates
        ]
        for name in ("auc", "f1")
    }
    drifts = [window.get("drift") for window in windows]
    outlook["drift"] = ["flagged" if x and x["value"] > x["limit"] else "" for x in drifts]
    first = list(columns.items())[:3]
    columns = dict(first) | {name: cells for name, cells in outlook.items() if any(cells)} | columns
    names = [printable(heading), *(printable(name) for name, _ in rows)]
    margin = min(max(map(cell_len, names)), longest)
    shown = fitting(columns, width - margin)[0] or {unit: columns[unit]}
    widths = [GAP + max(map(len, (title, *cells))) for title, cells in shown.items()]
    texts = []
    for name, cells in zip(names, [shown, *zip(*shown.values(), strict=True)], strict=True):
        start, *rest = chop_cells(name, margin) or [""]
        texts += [set_cell_size(start, margin) + "".join(map(str.rjust, cells, widths)), *rest]
    return lines([Text(texts[0], "bold cyan"), Text("\n".join(texts[1:]))])


def _period_names(windows: Sequence[Message], timezone: str | None) -> list[str]:
    if timezone is None:
        return [f"{window['start'] + 1:,.0f}–{window['end']:,.0f}" for window in windows]
    epoch, zone = datetime.fromtimestamp(0, UTC), ZoneInfo(timezone)
    bounds = [
        (epoch + timedelta(seconds=min(max(window[end], -6e10), 2e11))).astimezone(zone)
        for window in windows
        for end in ("start", "end")
    ]
    texts = [each.isoformat(" ", "milliseconds") for each in bounds]
    # The date, and as much of the time as any of them needs.
    zeros = "0000-00-00 00:00:00.000"
    shown = next(n for n in (10, 16, 19, 23) if all(x[n:23] == zeros[n:] for x in texts))
    # The hour that comes twice is told by its offset.
    return [x[:shown] + x[23:] * at.fold for x, at in zip(texts[::2], bounds[::2], strict=True)]
