"""A monitor for a log that is all there, such as a file or a table."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
from msgspec import UNSET
from msgspec.structs import replace
from numpy.typing import NDArray

from streameval._kernels.input.arrays import Array
from streameval._kernels.input.fields import check_name
from streameval._kernels.join import sweeps
from streameval._kernels.join.events import Reader
from streameval._kernels.state.comparison import PAIR_WIDTH
from streameval._kernels.windows.grids import CalendarGrid
from streameval._kernels.windows.sets import WindowSet
from streameval._kernels.windows.slices import Slices
from streameval._kernels.windows.timeline import Timeline
from streameval.accumulators import Accumulator
from streameval.monitor import explaining, findings, records
from streameval.monitor.alerts import Alerts
from streameval.monitor.estimates import Reference
from streameval.monitor.events import DEFAULT_NAME, Event, Refusal
from streameval.monitor.monitor import Monitor
from streameval.monitor.outlook import Series, Step, describe, estimated, merged_of
from streameval.monitor.reading import with_fields
from streameval.monitor.room import IdBudget
from streameval.monitor.settings import Settings
from streameval.monitor.snapshot import Finding, Snapshot, Window
from streameval.monitor.stream import Stream
from streameval.monitor.windows import Owner, described, total_of
from streameval.windows.calendar import Calendar


class Joined(NamedTuple):
    """What became of the events whose outcome was `Outcome.RECORDED`, in their order."""

    labels: Array
    """The label that stands, or none."""
    unmatched: NDArray[np.bool_]
    """Whether it is a label that no prediction came for."""


class Period(NamedTuple):
    snapshot: Snapshot
    notes: dict[tuple[Any, Any], dict[str, Any]]
    """What a page shows besides, by tag and value: ``settled``, ``explains`` by metric, and
    ``distribution``, which a segment has for its last period only."""


class LogMonitor(Monitor):
    """It has no clock, timeout or limit on ids, and its segments have the finest bins. Its one
    window is ``all``, and with a ``calendar`` it also keeps every period of that.

    A log with too many ids for memory is split by their hash, and given a part at a time.

    >>> monitor = LogMonitor(Settings.of(task="regression"))
    >>> for part in (["a", "a"], ["b", "b"]):
    ...     _ = monitor.count(Event(id=part, y_pred=[3, None], y_true=[None, 4]), 2)
    ...     monitor.end_part()
    >>> monitor.read("default").windows["all"].n
    2
    """

    def __init__(
        self,
        settings: Settings,
        stream: str = DEFAULT_NAME,
        calendar: Calendar | None = None,
        *,
        outlook: bool = False,
    ) -> None:
        """With ``outlook`` it also gives ``predictions``, ``drift`` and ``estimate``."""
        self.settings = settings = replace(
            settings, windows=("all",), label_timeout=math.inf, settle_after=math.inf, alerts=()
        )
        self._budget = IdBudget(10**9)
        self._calendar = calendar
        name, pattern = check_name("stream", stream), settings.accumulator()
        kernels = Stream(name, pattern, settings.segments, live=False)
        kernels.windows.thrifty, kernels.windows.keeps_predictions = False, outlook
        kernels.configure(settings)
        if calendar is not None:
            kernels.windows.add_timeline(Timeline("periods", CalendarGrid(calendar.bounds)))
        self._use(kernels, Alerts(settings, kernels))
        self._join.use_budget(None)
        self._reader = Reader(self._join, DEFAULT_NAME, timeless=True)
        self.advance(0)

    def add_segments(self, tag: str, values: Iterable[str]) -> None:
        """Gives these values of a tag the next segments, whatever order its rows then come in."""
        for value in values:
            self._windows.add_value(self._windows.tags.index(tag), value)

    def count(
        self, columns: Event, count: int, positions: NDArray[Any] | None = None
    ) -> tuple[NDArray[np.uint8], list[Refusal]]:
        """As `observe_columns`. It also gives each event's `Outcome`, which is 0 if refused.

        A comparison depends on the order of its rows. Given their ``positions`` in the whole log,
        it leaves that to `take_pairs` and `add_pairs`.
        """
        outcomes, pairing = np.zeros(count, np.uint8), self._join.pairing
        if pairing and positions is not None:
            pairing.unordered, positions = True, positions.astype(float)
        refusals = self._reader.read_columns(columns, count, outcomes, pairing and positions)
        self._join.times |= {"now": 0}
        return outcomes, list(map(Refusal._make, refusals))

    def take_pairs(self) -> Iterator[tuple[int, NDArray[np.float64]]]:
        """Those of the parts that have ended, by a number for each challenger. A pair is a row of
        numbers, the first of which is its position."""
        for model, each in self._join.pairing.comparisons.items() if self._join.pairing else ():
            if pairs := each._unordered:
                each._unordered = bytearray()
                yield model, np.frombuffer(pairs).reshape(-1, PAIR_WIDTH)

    def add_pairs(self, challenger: int, pairs: NDArray[np.float64]) -> None:
        """Takes them back, in the order of their positions."""
        assert self._join.pairing
        self._join.pairing.comparisons[challenger]._extend(pairs)

    def joined(self) -> Joined:
        """Of the part that has not yet ended."""
        truths, unmatched = records.outcomes(self._join.records)
        absent, codebook = np.isnan(truths), self._join.records.encoder.codebook
        nulls = absent if absent.any() else None
        if codebook is None:
            return Joined(Array(truths, nulls), unmatched)
        codes = np.nan_to_num(truths).astype(np.int64)
        return Joined(Array(codes, nulls, list(codebook.labels)), unmatched)

    def take_rows(self, model: str) -> Accumulator:
        """Hands over a model's window ``all``, which starts afresh."""
        windows = self._windows.add_set(*Owner(self._number_of(model)))
        rows, old = total_of(windows).rows, windows.by_time[0]
        windows.by_time[0] = Slices(old._pattern, old._timeline)
        return cast(Accumulator, rows)

    def end_part(self) -> None:
        """No later event has an id that has come so far."""
        sweeps.finish(self._join)

    @property
    def period_count(self) -> int:
        """Over all its models."""
        own = (self._windows.add_set(*Owner(number)) for number in self._windows.models.values())
        return sum(len(slices._fine) for windows in own for slices in windows.by_time[1:])

    def _timing(self) -> dict[str, Any]:
        return {}

    def periods_of(self, model: str, name: str, *, noted: bool = False) -> list[Period]:
        """Each has a snapshot at its end, with the period as its window ``name``."""
        number = self._number_of(model)
        own = self._steps(self._windows.add_set(*Owner(number)))
        settled, periods = _well_labelled(own), {}
        for step in own:
            snapshot = Snapshot(
                stream=self.stream,
                model=model,
                task=self.task,
                time=step.end,
                windows={},
                segments={tag: {} for tag in self.settings.segments},
                counters=self.counters,
            )
            periods[step.start] = Period(snapshot, defaultdict(dict))
        for tag in (None, *self.settings.segments):
            by_value = {x: self._steps(of) for x, _, of in self._windows.segments(number, tag)}
            for value, steps in by_value.items():
                series = Series(self.task)
                for step in steps:
                    snapshot, notes = periods[step.start]
                    drawn = noted and (tag is None or step is steps[-1])
                    window = self._period(series, step, None if tag else settled, drawn=drawn)
                    windows = (
                        snapshot.segments[tag].setdefault(value, {}) if tag else snapshot.windows
                    )
                    windows[name] = replace(window, distribution=UNSET)
                    if noted:
                        notes[tag, value]["settled"] = step.start in settled or not window.pending
                    if drawn:
                        notes[tag, value]["distribution"] = window.distribution or None
            for metric in explaining.explainable(self.task) if tag and noted else ():
                for start, parts in _explained(by_value, metric).items():
                    for value, part in parts.items():
                        periods[start].notes[tag, value].setdefault("explains", {})[metric] = part
        return list(periods.values())

    def _steps(self, windows: WindowSet) -> list[Step]:
        if self._calendar is None:
            return []
        return [Step(*self._calendar.bounds(at), x) for at, x in windows.by_time[1]._in_order()]

    def _period(
        self, series: Series, step: Step, settled: dict[float, Step] | None, *, drawn: bool
    ) -> Window:
        """Only a model's own have an estimate, which rests on its ``settled`` periods."""
        window = described(step.held, detailed=False, start=step.start, end=step.end)
        fields = series.describe([step], step.end - step.start, own=drawn)
        fields["estimate"] = None
        fields["findings"] = [each for each in fields["findings"] if each.code != "drift_unknown"]
        if settled is not None and self.task == "binary" and step.start not in settled:
            before = [each for start, each in settled.items() if start < step.start]
            fields = estimated(fields, partial(self._reference, before), [step], window, self._join)
        return with_fields(window, fields)

    def _reference(self, settled: list[Step]) -> Reference | None:
        length = min((step.end - step.start for step in settled), default=1)
        return self._stream.past.reference(settled and settled[0].held, settled, length)

    def _read_window(self, owner: Owner, windows: WindowSet, spec: Any) -> Window:
        """No more labels are to come, so there is no advice to give on waiting for them."""
        window = self._windows.read(owner, windows, spec, 0, detailed=not owner.code)
        total = total_of(windows)
        if not (total.predictions and self.task == "binary" and 100 * total.pending > total.count):
            return window
        steps, whole = self._steps(windows), [Step(0, 1, total)]
        if sum(step.held.count for step in steps) != total.count:
            steps = whole
        fields = describe(self.task, merged_of(steps), None, own=False)
        reference = partial(self._reference, list(_well_labelled(steps).values()) or whole)
        return with_fields(window, estimated(fields, reference, steps, window, self._join))

    def _findings(self, model: str) -> Iterator[Finding]:
        windows = self._windows.add_set(*Owner(self._number_of(model)))
        total, untimed = total_of(windows), 0
        for periods in windows.by_time[1:]:
            timed = sum(each.rows.n + each.pending for each in periods._fine.values())
            untimed = total.rows.n + total.pending - timed
        unmatched = self.counters["unmatched_labels"]
        yield from findings.of_log(total.rows.n, total.pending, unmatched, untimed)
        yield from self._pooled(model)
        yield from findings.of_names({"`champion`": self.settings.champion}, self.models)
        codebook = self._windows.pattern._encoder.codebook
        found = codebook.labels if codebook and not codebook.declared else ()
        yield from findings.of_lookalikes("classes", map(str, found))
        yield from findings.of_lookalikes("models", self.models)
        for tag, values in zip(self._windows.tags, self._windows.values, strict=True):
            yield from findings.of_lookalikes(f"values of {tag!r}", values)


def _explained(by_value: dict[str, list[Step]], metric: str) -> dict[float, dict[str, Any]]:
    """By a period's start, the part of each value of a tag in the metric's change."""
    shares: dict[float, dict[str, explaining.Share]] = defaultdict(dict)
    for value, steps in by_value.items():
        for step in steps:
            if share := explaining.share_of(step.held.rows, metric):
                shares[step.start][value] = share
    return explaining.split_each(shares)


def _well_labelled(steps: list[Step]) -> dict[float, Step]:
    """By their starts, those with about as many of their labels as the periods that have any."""
    shares = [step.held.rows.n / step.held.count if step.held.count else 0 for step in steps]
    usual = np.median([share for share in shares if share] or [1])
    return {x.start: x for x, share in zip(steps, shares, strict=True) if share >= 0.98 * usual}
