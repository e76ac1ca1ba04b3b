"""Hands each scored row to its windows: a board of them for its model, and one for each of its
segments.

Rows wait in a router until `flush`, which every call into a join ends with.
"""

cimport cython

from .routing cimport borrow, give_back
from .count cimport CountWindow
from ..state.accumulator cimport SHORT_RUN
from .time cimport step_index
from .timeline cimport Timeline

from ..input.errors import Refused, shown

OTHER = "__other__"

# A segment's histograms are coarser, as there are sixty of them for each time window of each
# segment of each model. Its `auc_error` shows what that costs.
SEGMENT_BINS = 256


@cython.final
cdef class Period:
    """One period's rows, and the predictions that have given no row, step by step."""

    def __init__(self, Kernel pattern, double period):
        self.steps = TimeWindow(pattern, period)
        self.pending = StepCounts()
        self.expired = StepCounts()


@cython.final
cdef class Board(Recipient):
    def __init__(self, Kernel pattern, int max_bins, list sizes, list timelines):
        self.total = pattern._spawn(max_bins)
        self.rings = [CountWindow(pattern, size) for size in sizes]
        self.periods = [Period(pattern._spawn(max_bins), timeline.period) for timeline in timelines]
        self.changed = True
        self.slide(timelines)

    cdef int add(self, const Row* row) except -1:
        cdef Py_ssize_t i
        self.changed = True
        self.total.add(row)
        for i in range(len(self.rings)):
            (<CountWindow>self.rings[i]).add(row)
        for i in range(len(self.periods)):
            (<Period>self.periods[i]).steps.add(row)
        return 0

    cdef int add_run(self, Rows rows, Py_ssize_t start, Py_ssize_t stop) except -1:
        cdef Py_ssize_t end
        self.changed = True
        for ring in self.rings:
            (<CountWindow>ring).add_run(rows, start, stop)
        while start < stop:
            end = min(stop, start + SHORT_RUN)
            self.total.add_run(rows, start, end)
            for period in self.periods:
                (<Period>period).steps.add_run(rows, start, end)
            start = end
        return 0

    cdef int relabel(self, const Row* row, double truth) except -1:
        self.changed = True
        self.total.relabel(row, truth)
        for ring in self.rings:
            (<CountWindow>ring).relabel(row, truth)
        for period in self.periods:
            (<Period>period).steps.relabel(row, truth)
        return 0

    cdef int wait(self, double ts, int pending, int expired) except -1:
        cdef Period period
        cdef int64_t index
        self.pending += pending
        self.expired += expired
        for each in self.periods:
            period = <Period>each
            index = step_index(ts, period.steps.period)
            if index >= period.steps._first_kept:
                period.pending.add(index, pending)
                if expired:
                    period.expired.add(index, expired)
        return 0

    cdef int slide(self, list timelines) except -1:
        cdef Period period
        cdef Timeline timeline
        for period, timeline in zip(self.periods, timelines):
            if timeline.first_kept > period.steps._first_kept:
                period.pending.drop(period.steps._first_kept, timeline.first_kept)
                period.expired.drop(period.steps._first_kept, timeline.first_kept)
                period.steps._drop_before(timeline.first_kept)
        return 0


@cython.final
cdef class Boards:
    """All of a stream's boards.

    `models` maps each name to its number, and `values[tag]` each segment's name to its code.
    A tag's place in `tags` is None once that tag has been forgotten.
    """

    def __init__(
        self, Kernel pattern, list sizes, list timelines, list tags, int max_models, int max_segments
    ):
        self.pattern = pattern
        self.sizes = sizes
        self.timelines = timelines
        self.tags = tags
        self.max_models = max_models
        self.max_segments = max_segments
        self.models = {}
        self.values = [{} for _ in tags]
        self.by_model = []

    cpdef int add_model(self, str model) except -1:
        """Gives a new model the lowest free number, and its board."""
        if len(self.models) >= self.max_models:
            raise Refused(
                f"model {shown(model)} is one more than max_models ({self.max_models}): raise that, "
                "or drop a model with `streameval forget`",
                "too_many_models",
            )
        number = self.models[model] = min(set(range(len(self.models) + 1)) - set(self.models.values()))
        self.board(number)
        return number

    cpdef Board board(self, int model, int tag=-1, int code=0):
        """A model's board, or that of one of its segments, made on first use."""
        while len(self.by_model) <= model:
            self.by_model.append([[] for _ in range(len(self.tags) + 1)])
        cdef list boards = <list>(<list>self.by_model[model])[tag + 1]
        while len(boards) <= code:
            boards.append(None)
        if boards[code] is None:
            boards[code] = Board(self.pattern, SEGMENT_BINS if code else 0, self.sizes, self.timelines)
        return <Board>boards[code]

    cdef Board at(self, int model, int tag, int code):
        """The same, quickly, for a model that has a board."""
        cdef list boards = <list>(<list>self.by_model[model])[tag + 1]
        if code < len(boards) and boards[code] is not None:
            return <Board>boards[code]
        return self.board(model, tag, code)

    def of_model(self, int model):
        """The boards that a model has, each with its tag's place and its code."""
        return [
            (tag - 1, code, board)
            for tag, boards in enumerate(self.by_model[model] if 0 <= model < len(self.by_model) else [])
            for code, board in enumerate(boards)
            if board is not None
        ]

    cdef int segment_code(self, int tag, str value) except -1:
        cdef dict codes = <dict>self.values[tag]
        code = codes.get(value)
        if code is not None:
            return code
        if len(codes) - (OTHER in codes) >= self.max_segments:
            value = OTHER
        return codes.setdefault(value, len(codes) + 1)

    cdef bint has_place(self, const Place* place) noexcept:
        cdef int tag
        for tag in range(len(self.tags)):
            if place.segments[tag] > len(<dict>self.values[tag]):
                return False
        return place.model < len(self.by_model) and len(self.by_model[place.model][0]) > 0

    cdef int add(self, Row* row, const Place* place) except -1:
        """Gives the row its serial number too."""
        cdef int tag
        row.serial = self.serial
        self.serial += 1
        if self.router is None:
            self.router = borrow()
        self.router.push(row, 1 + len(self.tags))
        self.router.address(self.at(place.model, -1, 0))
        for tag in range(len(self.tags)):
            if place.segments[tag]:
                self.router.address(self.at(place.model, tag, place.segments[tag]))
        return 0

    cdef int add_run(self, Rows rows, Py_ssize_t start, double ts, const Place* place) except -1:
        """Adds the rows from `start` on, which share a time and a place."""
        cdef double* times = rows.new_column()
        cdef int64_t* serials = <int64_t*>rows.new_column()
        cdef Py_ssize_t at
        cdef int tag
        for at in range(start, rows.count):
            times[at], serials[at] = ts, self.serial + at - start
        rows.ts, rows.serial = times, serials
        self.serial += rows.count - start
        self.flush()
        self.at(place.model, -1, 0).add_run(rows, start, rows.count)
        for tag in range(len(self.tags)):
            if place.segments[tag]:
                self.at(place.model, tag, place.segments[tag]).add_run(rows, start, rows.count)
        return 0

    cdef int flush(self) except -1:
        cdef Router router = self.router
        self.router = None
        return 0 if router is None else give_back(router)

    cdef int relabel(self, const Row* row, const Place* place, double truth) except -1:
        cdef int tag
        self.flush()
        self.at(place.model, -1, 0).relabel(row, truth)
        for tag in range(len(self.tags)):
            if place.segments[tag]:
                self.at(place.model, tag, place.segments[tag]).relabel(row, truth)
        return 0

    cdef int wait(self, double ts, const Place* place, int pending, int expired) except -1:
        """Changes the counts of predictions that are waiting, and that have stopped waiting."""
        cdef int tag
        self.at(place.model, -1, 0).wait(ts, pending, expired)
        for tag in range(len(self.tags)):
            if place.segments[tag]:
                self.at(place.model, tag, place.segments[tag]).wait(ts, pending, expired)
        return 0

    cdef int hold(self, double ts, int change) except -1:
        for timeline in self.timelines:
            (<Timeline>timeline).hold(ts, change)
        return 0

    cdef int advance(self, double now, double patience) except -1:
        cdef bint moved = False
        self.flush()
        for timeline in self.timelines:
            moved |= (<Timeline>timeline).advance(now, patience)
        if moved:
            for model in self.models.values():
                for _, _, board in self.of_model(model):
                    (<Board>board).slide(self.timelines)
        return 0
