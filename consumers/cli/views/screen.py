"""One whole screen of the live view: the service's state, models, segments and counters."""

import textwrap
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from streameval.monitor import elapsed

from ...reporting import counted, printable
from . import notices
from .received import Model, Received
from .segments import by_interest, worst_first
from .tables import least_height, lines, model_panel, overview, shorten

PANEL_WIDTH = 80
"""The least width of each of several panels that stand side by side."""

HARMLESS = {
    *("pending", "duplicates", "late_labels", "defaulted", "backfilled"),
    *("corrected", "superseded", "retracted", "ignored"),
}
"""Every other counter stands out, as it may mean rows that were never scored or corrected."""


def screen(
    received: Received, now: float, *, source: str, note: Text | None, width: int, height: int
) -> Group:
    """Lay it all out in at most ``width`` by ``height`` cells, under an optional note."""
    top = [_headline(received, now, source), *([note] if note else [])]
    models = received.models
    if models and received.window and not any(received.window in model.windows for model in models):
        known = ", ".join(models[0].windows)
        top.append(
            Text(printable(f"There is no window {received.window}, only {known}."), "yellow")
        )
    if models and (alarm := received.alarm()):
        top.append(Text(alarm, "bold red"))
    top += [Text(warning, "yellow") for warning in received.warnings()]
    bottom = _counters(received, width, height // 6) + _refusals(received, width, height // 8)
    if models:
        top += _decisions(models, width, height // 5)
        bottom[:0] = _findings(models, width, height // 8)
        room = height - len(top) - len(bottom)
        segments, used = _segments(models, width, room // 2)
        body = _models(models, width, room - used) + segments
    else:
        body = [Text(), Text(explanation(received, now, source))]
    return Group(lines(top), *body, *([lines(bottom)] if bottom else []))


def _headline(received: Received, now: float, source: str) -> Text:
    state = received.state(now)
    if state == "waiting":
        return Text.assemble(("○ waiting", "bold yellow"), "  ", (printable(source), "dim"))
    if state == "quiet":
        return Text.assemble(
            (f"● nothing heard for {elapsed(received.silence(now))}", "bold red"),
            ("  these numbers are stale  " if received.models else "  ", "red"),
            (printable(source), "dim"),
        )
    line = Text.assemble(("● live", "bold green"))
    if received.status:
        line.append(f"  {counted(received.status['received'])}")
    if received.rate is not None:
        rate = f"{received.rate:,.0f}" if received.rate >= 1 else f"{received.rate:.1g}"
        line.append(f", {rate} a second" if received.rate else ", none arriving")
    return line.append(f"  {printable(source)}", "dim")


def explanation(received: Received, now: float, source: str) -> str:
    """Why there are no fresh numbers to show."""
    if alarm := received.alarm():
        return alarm
    source = printable(source)
    match received.state(now):
        case "waiting":
            return f"Waiting for a service at {source}. Is `streameval serve` running?"
        case "quiet":
            return f"The service at {source} has gone quiet. Waiting for it to come back."
        case "live" if received.status.get("received", 0) > received.status.get("rejected", 0):
            return f"The service at {source} has events, but none for a model watched here."
        case _:
            return f"The service at {source} is up. Waiting for its first prediction."


def _decisions(models: Sequence[Model], width: int, height: int) -> list[Text]:
    """The count of alerts in each state, those that fire, verdicts, outlooks, and alerts
    without data."""
    counts = [Text(f"  {text}", style) for text, style in notices.alert_counts(models)]
    shown = [Text.assemble(("alerts:", "bold"), *counts)] if counts else []

    def told(kind: Callable[[Model], Iterable[notices.Notice]], mark: str = "") -> list[Text]:
        return [
            Text(f"{mark}{shorten(model.name, width // 3)} {notice.text}", notice.style)
            for model in models
            for notice in kind(model)
        ]

    firing, verdicts = told(partial(notices.alerts, state="firing"), "▲ "), told(notices.verdicts)
    # The counts account for alerts that are left out, so they leave a line for a verdict.
    shown += firing[: max(height - len(shown) - bool(verdicts), 1)] + verdicts
    shown += told(notices.outlooks)
    shown += told(partial(notices.alerts, state="no_data"), "no data: ")
    return shown[: max(height, 1)]


def _findings(models: Sequence[Model], width: int, height: int) -> list[Text]:
    """Each kind once, for the first model that has it."""
    kinds: dict[object, list[tuple[Model, notices.Notice]]] = {}
    for model in models:
        for notice in notices.findings(model):
            kinds.setdefault(notice.gist, []).append((model, notice))
    # These are always there while labels take time, and must not crowd out news.
    for code in ("waiting_for_labels", "estimate_withheld", "drift_unknown"):
        if usual := kinds.pop((code,), None):
            kinds[code,] = usual
    shown: list[Text] = []
    for at, ((model, notice), *others) in enumerate(kinds.values()):
        if (room := height - len(shown)) > 0:
            who = shorten(model.name, width // 3) + (f" (+{len(others)})" if others else "")
            text = f"! {who} {notice.text}"
            most = max(room - (len(kinds) - 1 - at), 1)
            parts = textwrap.wrap(
                text, max(width, 4), subsequent_indent="  ", max_lines=most, placeholder=" …"
            )
            shown += [Text(part, notice.style) for part in parts]
    return shown


def _counters(received: Received, width: int, height: int) -> list[Text]:
    shown = []
    for stream, counters in received.counters().items():
        shown.append(Text(f"{stream}:", "bold"))
        for name, count in counters.items():
            if shown[-1].cell_len + len(item := f"  {count:,} {name}") > width:
                shown.append(Text())
            shown[-1].append(item, "not bold" if name in HARMLESS else "not bold yellow")
    if len(shown) > height > 0:
        shown[height - 1 :] = [Text("… more counters; choose with --stream", "yellow")]
    return shown[:height]


def _refusals(received: Received, width: int, height: int) -> list[Text]:
    refusals = received.refusals()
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
    room = height - len(_by_task(models))
    shown = models if len(models) <= room else models[: max(room - 1, 1)]
    windows = max(1, room // len(models))
    parts: list[RenderableType] = []
    for task, group in _by_task(shown).items():
        rows = [line for model in group for line in model.lines[:windows]]
        parts.append(overview("window", rows, by_interest(task, rows), width))
    if hidden := len(models) - len(shown):
        more = f"… and {hidden:,} more; choose with --stream or --model"
        parts.append(lines([Text(more, "yellow")]))
    return parts


def _segments(models: Sequence[Model], width: int, height: int) -> tuple[list[RenderableType], int]:
    """A table of the worst segments for each task, and the height that they take."""
    groups = _by_task([model for model in models if model.segments])
    parts: list[RenderableType] = []
    used = 0
    for task, group in groups.items():
        ranked = worst_first(task, group)
        if shown := ranked[: max(height // len(groups) - 3, 0)]:
            metrics = by_interest(task, ranked)
            windows = ", ".join(dict.fromkeys(model.lines[0].label for model in group))
            count = f"{len(shown)} of {len(ranked):,} " if len(shown) < len(ranked) else ""
            title = Text(f"{count}segments in window {windows}, worst {metrics[0]} first", "dim")
            parts += [lines([Text(), title]), overview("segment", shown, metrics, width)]
            used += 3 + len(shown)
    return parts, used


def _by_task(models: Sequence[Model]) -> dict[str, list[Model]]:
    tasks = sorted({model.task for model in models})
    return {task: [model for model in models if model.task == task] for task in tasks}
