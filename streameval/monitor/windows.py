"""Which windows a stream has, for which models and segments, and how each is read."""

from collections.abc import Collection, Iterable, Iterator
from itertools import count, filterfalse
from typing import Any, NamedTuple

from msgspec.structs import replace

from streameval._kernels.input.classes import OTHER
from streameval._kernels.input.errors import Refused, shown
from streameval._kernels.join.thresholds import Thresholds
from streameval._kernels.state.multiclass import FEW_CLASSES
from streameval._kernels.windows.count import CountWindow
from streameval._kernels.windows.grids import STEPS, Grid
from streameval._kernels.windows.sets import WindowSet
from streameval._kernels.windows.slices import Slice, Slices
from streameval._kernels.windows.stream import StreamWindows
from streameval._kernels.windows.timeline import StepTimeline, Timeline
from streameval.accumulators import Accumulator
from streameval.monitor.drift import POOL_WINDOWS
from streameval.monitor.periods import PeriodTimeline
from streameval.monitor.reports import Focus, report, with_newer_rows
from streameval.monitor.settings import WindowSpec
from streameval.monitor.snapshot import Window

MODEL_BINS = 4096
SEGMENT_BINS = 256
"""A segment's histograms are coarser, as there are sixty of them for each time window of each
segment of each model. Its `auc_error` shows what that costs."""
PERIOD_BINS = 1024
MODEL_CELLS, SEGMENT_CELLS = 256, 64
"""Of their predictions."""

_LONG_STEP = 10.0
"""Seconds. A step this long sees many snapshots."""


class Owner(NamedTuple):
    """Whose a set of windows is: a model's own, or that of a value of one of its tags."""

    model: int
    tag: int = -1
    code: int = 0


class Windows(StreamWindows):
    """The first timeline is that of ``all``. A tag's place is None once it has been forgotten."""

    max_models = max_segments = 65_000
    thrifty = True
    """Whether it spares memory by the coarser bins of segments, and of many classes."""

    def __init__(self, pattern: Accumulator, tags: Iterable[str | None]) -> None:
        super().__init__(pattern)
        self.counted: list[WindowSpec] = []
        self._sizes: list[int] = []
        self.retired: dict[str, float] = {}
        """Those of the `models` that are, and since when, from the earliest."""
        self.thresholds = Thresholds(pattern._encoder) if pattern.task == "binary" else None
        self.use_tags(list(tags))
        self.add_timeline(Timeline("all", Grid()))

    @property
    def active(self) -> list[str]:
        """The models that are not retired."""
        return [model for model in self.models if model not in self.retired]

    def use_tags(self, tags: list[str | None]) -> None:
        """Those that it has keep their places."""
        self.tags[:] = tags
        self.values.extend({} for _ in tags[len(self.values) :])
        for sets in self.by_model:
            sets.extend([] for _ in tags[len(sets) - 1 :])

    def add_window(self, window: WindowSpec) -> None:
        """It starts empty, unless one of the same size is there to share its rows."""
        if window not in self.counted:
            self.counted.append(window)
        if window.kind == "count" and window.size not in self._sizes:
            self._sizes.append(int(window.size))
        elif window.kind in ("time", "settled"):
            if self.place_of(window) is None:
                self.add_timeline(StepTimeline(window.size))
            self.steps_of(window).settles |= window.kind == "settled"
        for owner, windows in self.sets():
            self._complete(owner, windows)

    def add_timeline(self, timeline: Timeline) -> None:
        timeline.first_serial = self.serial
        self.timelines.append(timeline)
        for owner, windows in self.sets():
            self._complete(owner, windows)

    def add_model(self, model: str, number: int | None = None) -> int:
        """Gives a new model its windows, and by default the lowest free number. A retired one
        comes back with its own."""
        if number is None:
            if len(self.models) - len(self.retired) >= self.max_models:
                raise Refused(
                    f"model {shown(model)} is one more than max_models ({self.max_models}): raise "
                    "that, or free a place with `streameval retire`",
                    "too_many_models",
                )
            if self.retired.pop(model, None) is not None:
                return self.models[model]
            number = _free_number(self.models.values(), 0)
        self.models[model] = number
        while len(self.by_model) <= number:
            self.by_model.append([[] for _ in range(len(self.tags) + 1)])
        self.add_set(number, -1, 0)
        return number

    def number_of(self, model: str) -> int:
        if model not in self.models:
            raise KeyError(f"the model {shown(model)} has sent no prediction")
        return self.models[model]

    def drop_model(self, model: str) -> None:
        """A retired one, which no record names any more."""
        self.by_model[self.models.pop(model)] = [[] for _ in range(len(self.tags) + 1)]
        del self.retired[model]
        if self.thresholds:
            self.thresholds.used.pop(model, None)

    def empty_count_windows(self, model: int) -> None:
        for owner, windows in self.sets(model):
            if any(window._view(False).n for window in windows.by_count):
                windows.by_count = []
                self._complete(owner, windows)

    def add_value(self, tag: int, value: str) -> int:
        """The code of the segment for a value of a tag."""
        codes = self.values[tag]
        if value not in codes and len(codes) - (OTHER in codes) >= self.max_segments:
            value = OTHER
        if value not in codes:
            codes[value] = _free_number(codes.values(), 1)
        return codes[value]

    def pool(self, tag: int, value: str) -> None:
        """Gives a segment's rows to `OTHER`, and frees its place."""
        code, other = self.values[tag].pop(value), self.values[tag][OTHER]
        for model in self.models.values():
            if windows := self.get(model, tag, code):
                absorb(self.add_set(model, tag, other), windows)
                self.by_model[model][tag + 1][code] = None

    def get(self, model: int, tag: int, code: int) -> WindowSet | None:
        sets = self.by_model[model][tag + 1]
        return sets[code] if code < len(sets) else None

    def add_set(self, model: int, tag: int, code: int) -> WindowSet:
        """The owner's windows, made on first use."""
        sets = self.by_model[model][tag + 1]
        sets += [None] * (code + 1 - len(sets))
        sets[code] = windows = sets[code] or WindowSet()
        self._complete(Owner(model, tag, code), windows)
        return windows

    def _complete(self, owner: Owner, windows: WindowSet) -> None:
        for size in self._sizes[len(windows.by_count) :]:
            windows.by_count.append(CountWindow(self._pattern_of(owner, "count"), size))
        for timeline in self.timelines[len(windows.by_time) :]:
            windows.by_time.append(self._slices(owner, timeline))

    def _slices(self, owner: Owner, timeline: Timeline) -> Slices:
        """A segment's periods are days only."""
        days_only = timeline.name == "periods" and self.thrifty and owner.code > 0
        slices = Slices(self._pattern_of(owner, timeline.name), timeline, coarse_only=days_only)
        # Only a whole log has anything to say of the predictions in `all`.
        if self.keeps_predictions and (timeline.name != "all" or not (self.thrifty or owner.code)):
            slices._cells = SEGMENT_CELLS if owner.code else MODEL_CELLS
            slices._follows_labels = self.pattern.task == "binary" and not owner.code
            slices._past_periods = POOL_WINDOWS + 1 if isinstance(timeline, StepTimeline) else 0
        return slices

    def _pattern_of(self, owner: Owner, kind: str) -> Accumulator:
        """For a ``count`` window or a timeline. With many classes, periods and segments' time
        windows are lean. The others share out the bins of `FEW_CLASSES`; a count window or ``all``,
        being one accumulator and not sixty, has four times those."""
        is_whole, in_segment = kind in ("count", "all"), self.thrifty and owner.code > 0
        bins = SEGMENT_BINS if in_segment else PERIOD_BINS if kind == "periods" else MODEL_BINS
        pattern: Accumulator = self.pattern._spawn(MODEL_BINS if kind == "count" else bins)
        if self.thrifty and (kind == "periods" or (in_segment and not is_whole)):
            pattern._many_class_bins = 0
        elif self.thrifty:
            pattern._many_class_bins = FEW_CLASSES * bins * (4 if is_whole else 1)
        return pattern

    def step_timelines(self) -> list[StepTimeline]:
        return [line for line in self.timelines if isinstance(line, StepTimeline)]

    def rewind(self, now: float) -> list[int]:
        """Returns the places of the timelines whose pending predictions are to be counted again."""
        sets = list(self.sets())
        for at, line in enumerate(self.timelines):
            if isinstance(line, StepTimeline):
                self.timelines[at] = fresh = StepTimeline(line.period)
                fresh.settles, fresh.first_serial = line.settles, self.serial
                fresh.judged = line.judged
            elif isinstance(line, PeriodTimeline):
                days = (x for of, each in sets if not of.code for x in each.by_time[at]._coarse)
                if line.rewind(now, max(days, default=0) / 1000):
                    line.first_serial = self.serial
            for owner, windows in sets if at else ():
                old, windows.by_time[at] = (
                    windows.by_time[at],
                    self._slices(owner, self.timelines[at]),
                )
                for moment, held in old._in_order() if old._timeline is self.timelines[at] else ():
                    windows.by_time[at]._absorb(
                        moment, Slice(held.rows, 0, held.expired, held.predictions)
                    )
        for _, windows in sets:
            for window in windows.by_count:
                window._newest, window._saved = min(window._newest, now), False
        return list(range(1, len(self.timelines)))

    def sets(self, model: int | None = None) -> Iterator[tuple[Owner, WindowSet]]:
        """Those of one model or of all, each model's own first."""
        for number in self.models.values() if model is None else [model]:
            for tag, sets in enumerate(self.by_model[number], -1):
                for code, windows in enumerate(sets):
                    if windows is not None:
                        yield Owner(number, tag, code), windows

    def segments(self, model: int, tag: str | None) -> Iterator[tuple[Any, Owner, WindowSet]]:
        """A model's sets for the values of a tag, each with its value; with no tag, its own."""
        if tag is None:
            yield None, Owner(model), self.add_set(model, -1, 0)
            return
        place = self.tags.index(tag)
        for value, code in self.values[place].items():
            if windows := self.get(model, place, code):
                yield value, Owner(model, place, code), windows

    def place_of(self, window: WindowSpec) -> int | None:
        """That of its timeline."""
        name = "all" if window.kind == "all" else repr(window.size)
        return next((at for at, line in enumerate(self.timelines) if line.name == name), None)

    def steps_of(self, window: WindowSpec) -> StepTimeline:
        timeline = self.timelines[self.place_of(window) or 0]
        assert isinstance(timeline, StepTimeline)
        return timeline

    def is_reopened(self, model: int, window: WindowSpec) -> bool:
        """Whether over 1% of a settled window's predictions came after it had settled, and still
        have time to get their labels."""
        line = self.steps_of(window)
        if not (awaited := line.awaited()):
            return False
        slices = self.add_set(*Owner(model)).by_time[self.place_of(window) or 0]
        held = slices._span(line.settled_end - 1)
        return bool(min(awaited, held.pending) * 100 > held.rows.n)

    def read(
        self,
        owner: Owner,
        windows: WindowSet,
        window: WindowSpec,
        now: float,
        *,
        detailed: bool | Focus,
        end: int | None = None,
    ) -> Window:
        """A settled window can also be read as it stood when it ended at the step ``end``."""
        if window.kind == "count":
            rows: Any = windows.by_count[self._sizes.index(int(window.size))]._view()
            return report(rows, detailed=detailed)
        if window.kind == "all":
            total = total_of(windows)
            return with_newer_rows(described(total, detailed=detailed), total.rows)
        timeline, slices = self.steps_of(window), windows.by_time[self.place_of(window) or 0]
        settled = timeline.settled_end if end is None else end
        last = settled - 1 if window.kind == "settled" else timeline.current
        held, step = slices._span(last), window.size / STEPS
        if owner.code and step >= _LONG_STEP and end is None:
            # Or every segment would merge its steps in the one round in which the window slides.
            slices._prepare_next(last, now, delay=step * (owner.code % 30 + 1) / 60)
        start = (last + 1 - STEPS) * window.size / STEPS
        stop = (last + 1) * window.size / STEPS if window.kind == "settled" else now
        return described(held, detailed=detailed, start=start, end=stop)


def absorb(target: WindowSet, source: WindowSet) -> None:
    """Of all but the count windows."""
    for slices, others in zip(target.by_time, source.by_time, strict=True):
        for moment, held in others._in_order():
            slices._absorb(moment, held)
        for index, held in others._past.items():
            slices._remember(index, held)


def _free_number(taken: Collection[int], first: int) -> int:
    """The lowest."""
    if max(taken, default=first - 1) < first + len(taken):
        return first + len(taken)
    return next(filterfalse(set(taken).__contains__, count(first)))


def total_of(windows: WindowSet) -> Slice:
    slices = windows.by_time[0]
    return slices._fine.get(0) or Slice(slices._pattern)


def predictions_in(held: Slice) -> int:
    return held.count


def described(held: Slice, *, detailed: bool | Focus, **extent: float) -> Window:
    window = report(held.rows, detailed=detailed)
    return replace(window, pending=held.pending, expired=held.expired, **extent)
