"""Brings a log's rows to a monitor for each stream, and reads their snapshots."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from msgspec import to_builtins
from msgspec.structs import replace

from streameval.monitor import Calendar, Finding, Focus, LogMonitor, Settings, Snapshot

from .log import MOST_NAMES, Log
from .numbered import Numbered
from .pairs import Pairs
from .rows import Rows
from .splitting import parts
from .workspace import InputError

MOST_PERIODS = 10_000

_ADVICE = {"id_conflict": " (if ids are not unique, leave them out with --column id=)"}


class Every(NamedTuple):
    """What cuts a log into periods: a calendar, or else a count of rows."""

    name: str
    calendar: Calendar | None = None
    rows: int = 0


class Evaluation(NamedTuple):
    snapshots: list[Snapshot]
    """One for each model, with the whole log as the window ``all``."""
    periods: list[Snapshot]
    """One for each period of each model, in order. Its ``time`` is the period's end."""
    monitors: dict[str, LogMonitor]
    period_monitors: dict[str, LogMonitor]
    """By stream: those that counted the whole log, and those that counted its periods."""

    def details(self, snapshot: Mapping[str, Any], segment: tuple[str, str] | None) -> Any:
        """For a page: the window of a model or of a segment, with every class's curves."""
        classes = {str(each["class"]) for each in snapshot["windows"]["all"].get("per_class", ())}
        monitor = self.monitors[snapshot["stream"]]
        return to_builtins(
            monitor.read_in_detail(snapshot["model"], "all", segment, Focus(classes))
        )

    def period_rows(self) -> Iterator[dict[str, Any]]:
        """For a page: each period of each model and segment. A segment that has gone still has its
        part in the change."""
        notes = {
            (x.stream, x.model): self.period_monitors[x.stream].notes_on_periods(x.model)
            for x in self.snapshots
            if x.stream in self.period_monitors and x.model in self.period_monitors[x.stream].models
        }
        values = {(x.stream, x.model): x.segments for x in self.snapshots}
        for each in self.periods:
            [whole], key = each.windows.values(), (each.stream, each.model)
            shared = {"stream": key[0], "model": key[1], "start": whole.start, "end": whole.end}
            start: Any = whole.start
            yield to_builtins(whole) | shared | notes[key][None, None, start] | {"segment": None}
            for tag, value in ((tag, x) for tag, known in values[key].items() for x in known):
                if note := notes[key].get((tag, value, start)):
                    empty = {"n": 0, "pending": 0, "metrics": {}, "intervals": {}}
                    [window] = each.segments[tag].get(value, {"": empty}).values()
                    yield to_builtins(window) | shared | note | {"segment": {tag: value}}


class Streams:
    """A monitor for each stream of a log, by its code."""

    def __init__(self, log: Log, settings: Settings, every: Every | None) -> None:
        self.monitors: dict[int, LogMonitor] = {}
        self._log = log
        self._settings = replace(settings, max_models=MOST_NAMES + 1)
        self._every = every

    def __getitem__(self, stream: int) -> LogMonitor:
        if stream not in self.monitors:
            name, calendar = self._log.names["stream"][stream], self._every and self._every.calendar
            self.monitors[stream] = LogMonitor(self._settings, name, calendar, outlook=True)
        return self.monitors[stream]

    def count(self, batch: Rows, numbered: Numbered | None = None) -> None:
        log, every = self._log, self._every
        for stream, rows in batch.grouped(batch.codes["stream"]):
            columns = log.columns(rows, timed=log.has_ids or bool(every and every.calendar))
            outcomes, refusals = self[stream].count(columns, len(rows), rows.codes["place"])
            for row, reason, text in refusals:
                text = text.replace("`logits=True`", "--logits") + _ADVICE.get(reason, "")
                log.problems.add(reason, int(rows.codes["place"][row]), text)
            if numbered:
                numbered.note(stream, rows, outcomes)
        if sum(len(monitor.models) for monitor in self.monitors.values()) > MOST_NAMES:
            raise InputError(f"the streams have over {MOST_NAMES:,} models in all")
        if every and sum(each.period_count for each in self.monitors.values()) > MOST_PERIODS:
            raise InputError(
                f"--every {every.name} makes over {MOST_PERIODS:,} periods: choose a longer one"
            )

    def add_segments(self, batch: Rows) -> None:
        """The first values of a tag in the whole log get its segments, however it is split."""
        for at, tag in enumerate(self._log.inputs.segments):
            predictions = batch.where(batch.predicts())
            for stream, rows in predictions.grouped(predictions.codes["stream"]):
                values = rows.texts[f"tag{at}"].unique().drop_null()
                self[stream].add_segments(tag, values.to_pylist())

    def models(self) -> list[tuple[LogMonitor, str]]:
        """In order of their names."""
        monitors = sorted(self.monitors.values(), key=lambda monitor: monitor.stream)
        return [(monitor, model) for monitor in monitors for model in sorted(monitor.models)]

    def by_name(self) -> dict[str, LogMonitor]:
        return {monitor.stream: monitor for monitor in self.monitors.values()}

    def periods(self, name: str) -> list[Snapshot]:
        return [each for of, model in self.models() for each in of.snapshots_by_period(model, name)]


def evaluate(log: Log, settings: Settings, now: float, every: Every | None = None) -> Evaluation:
    """``now`` is the snapshots' time if the log has none."""
    streams, latest = Streams(log, settings, every), -math.inf
    numbered = Numbered(log, every.rows) if every and every.rows else None

    def in_order() -> Iterator[Rows]:
        nonlocal latest
        for rows in numbered.keep(log.read()) if numbered else log.read():
            if "ts" in rows.numbers:
                latest = np.fmax.reduce(rows.numbers["ts"], initial=latest, where=rows.predicts())
            yield rows

    pairs, split = Pairs(log.space), parts(log.space, in_order(), streams.add_segments)
    for part in split if log.has_ids else [in_order()]:
        for rows in part:
            streams.count(rows, numbered)
        for stream, monitor in streams.monitors.items():
            if numbered:
                numbered.end_part(stream, monitor)
            monitor.end_part()
            pairs.end_part(monitor)

    log.space.progress("summing up", None)
    pairs.hand_back()
    snapshots = [monitor.read(model) for monitor, model in streams.models()]
    for snapshot in snapshots:
        snapshot.time = float(latest) if latest > -math.inf else now
        snapshot.findings = list(_explained(log, streams, snapshot))
    cut, periods = streams, streams.periods(every.name) if every else []
    if every and numbered:
        cut, periods = _periods_of_rows(log, settings, every, numbered, snapshots)
    periods.sort(key=lambda each: each.time)
    return Evaluation(snapshots, periods, streams.by_name(), cut.by_name() if every else {})


def _periods_of_rows(
    log: Log, settings: Settings, every: Every, numbered: Numbered, whole: list[Snapshot]
) -> tuple[Streams, list[Snapshot]]:
    """Counts the scored rows again, each with its number for a time."""
    streams = Streams(log, replace(settings, champion=None), every._replace(calendar=numbered.grid))
    for rows in numbered.scored():
        streams.count(rows)
    counters = {each.stream: each.counters for each in whole}
    periods = streams.periods(every.name)
    for each in periods:
        each.time -= every.rows - each.windows[every.name].n
        each.counters = counters[each.stream]
        for windows in (each.windows, *(w for of in each.segments.values() for w in of.values())):
            windows[every.name] = replace(windows[every.name], end=each.time)
    return streams, periods


def _explained(log: Log, streams: Streams, snapshot: Snapshot) -> Iterator[Finding]:
    """Its findings, with what only the files can show of their causes."""
    for finding in snapshot.findings:
        if finding.code == "unmatched_labels":
            why = log.why_unmatched(*(snapshot.counters[n] for n in (finding.code, "pending")))
            finding = Finding(finding.code, f"{finding.text} {why}")
        yield finding
    for monitor in streams.monitors.values():
        if not monitor.models and (labels := monitor.counters["labels"]):
            yield Finding(
                "labels_in_another_stream",
                f"Labels in the stream {monitor.stream!r}, which has no prediction: {labels:,}. "
                "Give them a stream column, or name theirs with --stream.",
            )
