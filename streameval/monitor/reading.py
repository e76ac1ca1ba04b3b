"""Reads a stream's windows and periods, with their outlook."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial

from msgspec.structs import replace

from streameval._kernels.windows.grids import STEPS
from streameval._kernels.windows.sets import WindowSet
from streameval._kernels.windows.slices import Slices
from streameval._kernels.windows.timeline import StepTimeline
from streameval.monitor import estimates, explaining, outlook
from streameval.monitor.drift import POOL_WINDOWS
from streameval.monitor.outlook import Fields, Step
from streameval.monitor.periods import Bounds
from streameval.monitor.reports import Focus
from streameval.monitor.settings import WindowSpec
from streameval.monitor.snapshot import Period, Window
from streameval.monitor.stream import Stream
from streameval.monitor.windows import Owner
from streameval.windows.calendar import DAY, HOUR


def with_fields(window: Window, fields: Fields) -> Window:
    return replace(window, **fields | {"findings": window.findings + fields["findings"]})


def _span(
    stream: Stream, windows: WindowSet, spec: WindowSpec, end: int | None
) -> tuple[Slices, int]:
    """With a default label all windows are settled ones, whose outlook is of the latest span."""
    slices = windows.by_time[stream.windows.place_of(spec) or 0]
    line = slices._timeline
    assert isinstance(line, StepTimeline)
    if spec.kind == "time" or stream.has_default_label:
        return slices, line.current
    return slices, (line.settled_end if end is None else end) - 1


def spread_of(
    stream: Stream, windows: WindowSet, spec: WindowSpec, end: int | None, name: str, value: float
) -> list[float]:
    """The interval of a figure of a window's predictions."""
    slices, last = _span(stream, windows, spec, end)
    merged = slices._span_predictions(last)
    assert merged
    return outlook.interval_of(name, value, merged)


def with_outlook(
    stream: Stream,
    owner: Owner,
    windows: WindowSet,
    spec: WindowSpec,
    window: Window,
    end: int | None = None,
    *,
    in_full: bool = False,
) -> Window:
    if spec.kind not in ("time", "settled") or not stream.periods:
        return window
    task, now = stream.windows.pattern.task, stream.join.now
    slices, last = _span(stream, windows, spec, end)
    pool = stream.past.pool(slices, last, owner.code)
    fields = outlook.describe(
        task,
        slices._span_predictions(last),
        pool,
        in_full or not owner.code,
        stream.has_steady_thresholds(POOL_WINDOWS * spec.size),
    )
    if task == "binary" and not owner.code and (spec.kind == "time" or stream.has_default_label):
        latest = stream.windows.read(
            owner, windows, spec._replace(kind="time"), now, detailed=False
        )
        reference = partial(_reference, stream, windows, spec.size, slices)
        fields = outlook.estimated(
            fields, reference, outlook.span_of(slices, last), latest, stream.join
        )
    elif not owner.code:
        fields["estimate"] = None
    return with_fields(window, fields)


def in_detail(
    stream: Stream,
    model: int,
    segment: tuple[str, str] | None,
    specs: Iterable[WindowSpec],
    name: str,
    focus: Focus,
) -> dict[str, Window]:
    tag, value = segment or (None, None)
    found = stream.windows.segments(model, tag) if not tag or tag in stream.windows.tags else ()
    for owner, windows in (each[1:] for each in found if each[0] == value):
        read, now = {}, stream.join.now
        for spec in (each for each in specs if segment or each.name == name):
            window = stream.windows.read(
                owner, windows, spec, now, detailed=spec.name == name and focus
            )
            if segment:
                window = with_outlook(stream, owner, windows, spec, window, in_full=True)
            read[spec.name] = window
        return read
    raise KeyError(f"there is no segment {segment}")


def _reference(
    stream: Stream, windows: WindowSet, length: float, steps: Slices | None = None
) -> estimates.Reference | None:
    """From the settled hours and days; until those are enough, from a window's settled steps."""
    assert stream.periods
    settled = stream.periods.settled(windows.by_time[1], stream.join.now)
    found = stream.past.reference(windows, settled, max(length, HOUR))
    if steps and not (found and found.labelled >= estimates.FEWEST_SETTLED):
        line = stream.windows.steps_of(WindowSpec("", "time", length))
        until = line.settled_end * length / STEPS if line.settles else 0
        settled = [step for step in outlook.history_of(steps) if step.end <= until]
        return stream.past.reference(steps, settled, length)
    return found


def periods(
    stream: Stream,
    model: str,
    tag: str | None,
    every: str,
    span: Bounds,
    explain: str | None,
    only: str | None,
) -> Iterator[Period]:
    """Those of each value of the tag in turn, or with none the model's own."""
    found = list(stream.windows.segments(stream.windows.models[model], tag))
    explained = _explained(stream, found, every, span, explain) if explain else {}
    assert stream.periods
    task, now = stream.windows.pattern.task, stream.join.now
    for value, _, windows in (each for each in found if only in (None, each[0])):
        series = outlook.Series(task, stream.has_steady_thresholds(math.inf))
        slices = windows.by_time[1]
        groups = stream.periods.groups(slices, every)
        # A value that has gone still has its part in the change.
        gone: dict[Bounds, list[Step]] = {at: [] for at in explained if value in explained[at]}
        for bounds, steps in sorted((gone | groups).items(), key=lambda each: each[0]):
            if not (span[0] < bounds[1] and bounds[0] < span[1]):
                series.skip(steps)
                continue
            stream.windows.flush()
            period = stream.periods.read(
                model, value and {str(tag): value}, slices, bounds, steps, now
            )
            fields = series.describe(steps, bounds[1] - bounds[0])
            if task == "binary" and tag is None and not period.settled:
                rows = Window(
                    n=period.n,
                    pending=period.pending,
                    metrics=period.metrics,
                    intervals={},
                    findings=[],
                )
                length = min(max(round((bounds[1] - bounds[0]) / DAY) * DAY, HOUR), 7 * DAY)
                reference = partial(_reference, stream, windows, length)
                fields = outlook.estimated(fields, reference, steps, rows, stream.join)
            if explain:
                fields["explains"] = explained.get(bounds, {}).get(value)
            del fields["findings"]
            yield replace(period, **fields)


def _explained(
    stream: Stream, found: list[tuple[str, Owner, WindowSet]], every: str, span: Bounds, metric: str
) -> dict[Bounds, dict[str, explaining.Explains]]:
    """It reads back only as far as the last period before the span."""
    assert stream.periods
    parts = defaultdict(list)
    for value, _, windows in found:
        for bounds, steps in stream.periods.groups(windows.by_time[1], every).items():
            parts[bounds].append((value, windows.by_time[1], steps))
    shares: dict[Bounds, dict[str, explaining.Share]] = defaultdict(dict)
    for bounds in sorted((each for each in parts if each[0] < span[1]), reverse=True):
        for value, slices, steps in parts[bounds]:
            if share := explaining.share_of(stream.periods.total(slices, steps).rows, metric):
                shares[bounds][value] = share
        if bounds[1] <= span[0] and bounds in shares:
            break
    return explaining.split_each(shares)
