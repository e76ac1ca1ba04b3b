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
from .splitting import needs_no_join, parts
from .workspace import InputError

MOST_PERIODS = 10_000

_ADVICE = {"id_conflict": " (if ids are not unique, leave them out with --column id=)"}


class Every(NamedTuple):
    """What cuts a log into periods: a calendar, or else a count of rows."""

    name: str
    calendar: Calendar | None = None
    rows: int = 0


class Streams:
    """A monitor for each stream of a log, by its code."""

    def __init__(self, log: Log, settings: Settings, every: Every | None) -> None:
        self.monitors: dict[int, LogMonitor] = {}
        self.latest = -math.inf
        """The latest time of a prediction."""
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
        if "ts" in batch.numbers:
            times = batch.numbers["ts"][batch.predicts()]
            self.latest = float(np.fmax.reduce(times, initial=self.latest))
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


class Evaluation:
    """``now`` is the snapshots' time if the log has none."""

    def __init__(
        self, log: Log, settings: Settings, now: float, every: Every | None, *, for_page: bool
    ) -> None:
        self._streams = streams = Streams(log, settings, every)
        numbered = Numbered(log) if every and every.rows else None
        rows = numbered.keep(log.read()) if numbered else log.read()
        pairs = Pairs(log.space)
        for part in parts(log.space, rows, streams.add_segments) if log.has_ids else [rows]:
            drops_ids = not (numbered or settings.champion) and needs_no_join(part)
            for batch in part:
                if drops_ids:
                    del batch.texts["id"]
                streams.count(batch, numbered)
            for stream, monitor in streams.monitors.items():
                if numbered:
                    numbered.end_part(stream, monitor)
                monitor.end_part()
                pairs.end_part(monitor)

        log.space.progress("summing up", None)
        pairs.hand_back()
        self.snapshots = [monitor.read(model) for monitor, model in streams.models()]
        """One for each model, with the whole log as the window ``all``."""
        for snapshot in self.snapshots:
            snapshot.time = streams.latest if streams.latest > -math.inf else now
            snapshot.findings = list(_explained(log, streams, snapshot))

        if every and numbered:
            # The scored rows are counted again, each with its number for a time.
            by_number = every._replace(calendar=Calendar(every.rows, origin=0))
            streams = Streams(log, replace(settings, champion=None), by_number)
            for batch in numbered.scored():
                streams.count(batch)
        self._periods = [
            period
            for monitor, model in streams.models()
            for period in (monitor.periods_of(model, every.name, noted=for_page) if every else ())
        ]
        if every and numbered:
            self._end_at_last_rows(every)
        self._periods.sort(key=lambda period: period.snapshot.time)
        self.periods = [period.snapshot for period in self._periods]
        """One for each period of each model, in order. Its ``time`` is the period's end."""

    def details(self, snapshot: Mapping[str, Any], segment: tuple[str, str] | None) -> Any:
        """For a page: the window of a model or of a segment, with every class's curves."""
        classes = {str(each["class"]) for each in snapshot["windows"]["all"].get("per_class", ())}
        [monitor] = (x for x in self._streams.monitors.values() if x.stream == snapshot["stream"])
        window = monitor.read_in_detail(snapshot["model"], "all", segment, Focus(classes))
        return to_builtins(window)

    def period_rows(self) -> Iterator[dict[str, Any]]:
        """For a page: each period of each model and segment. A segment that has gone still has its
        part in the change."""
        gone = {"": {"n": 0, "pending": 0, "metrics": {}, "intervals": {}}}
        for each, notes in self._periods:
            [own] = each.windows.values()
            shared = {
                "stream": each.stream,
                "model": each.model,
                "start": own.start,
                "end": own.end,
            }
            for (tag, value), note in notes.items():
                [window] = each.segments[tag].get(value, gone).values() if tag else [own]
                yield to_builtins(window) | shared | note | {"segment": tag and {tag: value}}

    def _end_at_last_rows(self, every: Every) -> None:
        counters = {each.stream: each.counters for each in self.snapshots}
        for each, _ in self._periods:
            each.time -= every.rows - each.windows[every.name].n
            each.counters = counters[each.stream]
            for windows in (
                each.windows,
                *(x for of in each.segments.values() for x in of.values()),
            ):
                windows[every.name] = replace(windows[every.name], end=each.time)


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
