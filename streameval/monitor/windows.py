"""Which windows a stream has, for which models and segments, and how each is read."""

from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any, NamedTuple

from msgspec.structs import replace

from streameval._kernels.input.errors import Refused, shown
from streameval._kernels.windows.count import CountWindow
from streameval._kernels.windows.grids import STEPS, Grid
from streameval._kernels.windows.sets import StreamWindows, WindowSet
from streameval._kernels.windows.slices import Slice, Slices
from streameval._kernels.windows.timeline import StepTimeline, Timeline
from streameval.accumulators import Accumulator
from streameval.monitor.reports import report
from streameval.monitor.settings import WindowSpec
from streameval.monitor.snapshot import Window

OTHER = "__other__"

MODEL_BINS = 4096
SEGMENT_BINS = 256
"""A segment's histograms are coarser, as there are sixty of them for each time window of each
segment of each model. Its `auc_error` shows what that costs."""
PERIOD_BINS = 1024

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

    def __init__(
        self, pattern: Accumulator, tags: Iterable[str | None], segment_bins: int = SEGMENT_BINS
    ) -> None:
        super().__init__(pattern)
        self.counted: list[WindowSpec] = []
        self._sizes: list[int] = []
        self._segment_bins = segment_bins
        self.tags.extend(tags)
        self.values.extend({} for _ in self.tags)
        self.add_timeline(Timeline("all", Grid()))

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
        """Gives a new model its windows, and by default the lowest free number."""
        if number is None:
            if len(self.models) >= self.max_models:
                raise Refused(
                    f"model {shown(model)} is one more than max_models ({self.max_models}): raise "
                    "that, or drop a model with `streameval forget`",
                    "too_many_models",
                )
            taken = set(self.models.values())
            number = next(each for each in count() if each not in taken)
        self.models[model] = number
        while len(self.by_model) <= number:
            self.by_model.append([[] for _ in range(len(self.tags) + 1)])
        self.add_set(number, -1, 0)
        return number

    def add_value(self, tag: int, value: str) -> int:
        """The code of the segment for a value of a tag."""
        codes = self.values[tag]
        if value not in codes and len(codes) - (OTHER in codes) >= self.max_segments:
            value = OTHER
        return codes.setdefault(value, len(codes) + 1)

    def add_set(self, model: int, tag: int, code: int) -> WindowSet:
        """The owner's windows, made on first use."""
        sets = self.by_model[model][tag + 1]
        sets += [None] * (code + 1 - len(sets))
        sets[code] = windows = sets[code] or WindowSet()
        self._complete(Owner(model, tag, code), windows)
        return windows

    def _complete(self, owner: Owner, windows: WindowSet) -> None:
        for size in self._sizes[len(windows.by_count) :]:
            windows.by_count.append(CountWindow(self.pattern, size))
        for timeline in self.timelines[len(windows.by_time) :]:
            bins = self._segment_bins if owner.code else MODEL_BINS
            bins = min(bins, PERIOD_BINS) if timeline.name == "periods" else bins
            windows.by_time.append(Slices(self.pattern._spawn(bins), timeline))

    def sets(self, model: int | None = None) -> Iterator[tuple[Owner, WindowSet]]:
        """Those of one model or of all, each model's own first."""
        for number in self.models.values() if model is None else [model]:
            for tag, sets in enumerate(self.by_model[number], -1):
                for code, windows in enumerate(sets):
                    if windows is not None:
                        yield Owner(number, tag, code), windows

    def segments(self, model: int, tag: str) -> Iterator[tuple[str, Owner, WindowSet]]:
        """A model's sets for the values of a tag, each with its value."""
        place = self.tags.index(tag)
        sets = self.by_model[model][place + 1]
        for value, code in self.values[place].items():
            if code < len(sets) and (windows := sets[code]) is not None:
                yield value, Owner(model, place, code), windows

    def place_of(self, window: WindowSpec) -> int | None:
        """That of its timeline."""
        name = "all" if window.kind == "all" else repr(window.size)
        return next((at for at, line in enumerate(self.timelines) if line.name == name), None)

    def steps_of(self, window: WindowSpec) -> StepTimeline:
        timeline = self.timelines[self.place_of(window) or 0]
        assert isinstance(timeline, StepTimeline)
        return timeline

    def read(self, owner: Owner, windows: WindowSet, window: WindowSpec, now: float) -> Window:
        """A model's own windows have their confusion and curves."""
        if window.kind == "count":
            rows: Any = windows.by_count[self._sizes.index(int(window.size))]._view()
            return report(rows, detailed=not owner.code)
        if window.kind == "all":
            return described(total_of(windows), detailed=not owner.code)
        timeline, slices = self.steps_of(window), windows.by_time[self.place_of(window) or 0]
        last = timeline.settled_end - 1 if window.kind == "settled" else timeline.current
        held, step = slices._span(last), window.size / STEPS
        if owner.code and step >= _LONG_STEP:
            # Or every segment would merge its steps in the one round in which the window slides.
            slices._prepare_next(last, now, delay=step * (owner.code % 30 + 1) / 60)
        start = (last + 1 - STEPS) * window.size / STEPS
        end = (last + 1) * window.size / STEPS if window.kind == "settled" else now
        return described(held, detailed=not owner.code, start=start, end=end)


def total_of(windows: WindowSet) -> Slice:
    slices = windows.by_time[0]
    return slices._fine.get(0) or Slice(slices._pattern)


def described(held: Slice, *, detailed: bool, **extent: float) -> Window:
    window = report(held.rows, detailed=detailed)
    return replace(window, pending=held.pending, expired=held.expired, **extent)
