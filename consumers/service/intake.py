"""Counts messages into monitors. It has no socket or clock: bytes and the time go in."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np

from streameval import Monitor
from streameval.monitor import DEFAULT_NAME, Event, Refusal, Refused, check_name

from ..protocol.columns import scores_by_row, select
from ..protocol.decoding import UNREADABLE, Columns, Part, read
from ..protocol.wire import Header, Rejection, Reply
from ..reporting import RejectionCounts, printable
from .producers import Account, Producers

MAX_STREAMS = 100

_LATEST_REJECTIONS = 10
_EVENTS_A_CALL = 1 << 14
"""A monitor returns an object for each event that it refuses, so it is given only so many."""
_ROWS_WORTH_A_COLUMN = 32
"""With fewer rows a stream, cutting up a column for every class costs more than the rows do."""
_MAX_TRIALS = 1000
"""A monitor is slow to make, so one call makes only so many to try the events of new streams."""

_decode_header = msgspec.json.Decoder(Header).decode
_stream_of = attrgetter("stream")


class UnknownStream(LookupError):
    """What ``make_monitor`` raises for a stream that the service does not take."""


class Counts(msgspec.Struct, forbid_unknown_fields=True):
    """All that an intake knows beside its monitors."""

    counted: int = 0
    reasons: dict[str, int] = {}
    latest: list[dict[str, Any]] = []
    accounts: list[Account] = []


class Intake:
    """The whole state of a service: its monitors, its counters and its producers' positions.

    The same calls with the same arguments always lead to the same state.
    """

    def __init__(
        self,
        make_monitor: Callable[[str], Monitor],
        max_streams: int = MAX_STREAMS,
        counts: Counts | None = None,
    ) -> None:
        counts = counts or Counts()
        self.monitors: dict[str, Monitor] = {}
        self._make_monitor = make_monitor
        self._max_streams = max_streams
        self._producers = Producers(counts.accounts)
        self._counted = counts.counted
        self._reasons = Counter(counts.reasons)
        self._latest = deque(counts.latest, maxlen=_LATEST_REJECTIONS)
        self._rejected = RejectionCounts()
        self._trials = 0
        self._listed: list[tuple[int, str, str]] | None = None
        self._index = 0
        """That of the first row in hand, among the events of this call."""

    def take(self, payloads: Sequence[bytes], now: float) -> list[Rejection]:
        """Count the events of these messages in order, and return what was rejected, by reason."""
        return self.take_parts(read(payloads), now)

    def take_parts(
        self, parts: Iterable[Part], now: float, listed: list[tuple[int, str, str]] | None = None
    ) -> list[Rejection]:
        """``listed`` gets the index, reason and text of each event that is rejected."""
        events: list[Event] = []
        self._trials, self._index, self._listed = 0, 0, listed
        for part in parts:
            if isinstance(part, list):
                events += part
                if len(events) < _EVENTS_A_CALL:
                    continue
            self._take_events(events, now)
            events = []
            if isinstance(part, Columns):
                self._take_columns(part, now)
            elif isinstance(part, Rejection):
                self._refuse(part.reason, range(part.count), part.text)
                self._index += part.count
        self._take_events(events, now)
        return self._settle(now)

    def take_batch(self, frames: Sequence[bytes], now: float) -> tuple[Reply, list[Rejection]]:
        """Count a producer's batch, unless it is a repeat or one before it is missing."""
        try:
            if len(frames) > 2:
                raise ValueError("it has more than two frames")
            header = _decode_header(frames[0])
        except UNREADABLE as error:
            text = printable(
                f"not a producer's batch ({error}); plain messages go to the pull endpoint"
            )
            return Reply(error=text), self.reject("bad_batch", text, now)
        rejections = []
        if self._producers.expects(header) and len(frames) == 2:
            rejections = self.take(frames[1:], now)
            self._producers.record(header, rejections)
        return self._producers.reply(header), rejections

    def reject(
        self, reason: str, text: str, now: float, count: int = 1, header: bytes | None = None
    ) -> list[Rejection]:
        """Count messages that cannot go to ``take``. The batch of ``header`` is thereby done."""
        self._rejected.add(reason, count, text)
        rejections = self._settle(now)
        with suppress(*UNREADABLE):
            if header is not None and self._producers.expects(batch := _decode_header(header)):
                self._producers.record(batch, rejections)
        return rejections

    def counts(self) -> Counts:
        accounts = self._producers.accounts()
        return Counts(self._counted, dict(self._reasons), list(self._latest), accounts)

    def status(self) -> dict[str, Any]:
        rejected = self._reasons.total()
        return {
            "received": self._counted + rejected,
            "rejected": rejected,
            "reasons": dict(self._reasons),
            "latest": list(self._latest),
            "streams": list(self.monitors),
            "models": {name: each.models for name, each in self.monitors.items()},
            "labels_only": [
                name for name, each in self.monitors.items() if not (each.models or each.retired)
            ],
        }

    def _settle(self, now: float) -> list[Rejection]:
        rejections = self._rejected.take()
        for each in rejections:
            self._reasons[each.reason] += each.count
            self._latest.append({"time": now, "reason": each.reason, "text": each.text})
        return rejections

    def _refuse(self, reason: str, rows: Sequence[int], text: str) -> None:
        self._rejected.add(reason, len(rows), text)
        if self._listed is not None:
            self._listed += [(self._index + row, reason, text) for row in rows]

    def _take_events(self, events: list[Event], now: float) -> None:
        for start in range(0, len(events), _EVENTS_A_CALL):
            some = events[start : start + _EVENTS_A_CALL]
            for stream, rows in self._by_stream(list(map(_stream_of, some))).items():
                own = some if len(rows) == len(some) else [some[row] for row in rows]
                if (monitor := self._monitor(stream, rows)) is not None:
                    self._count(stream, monitor, rows, monitor.observe_many(own, now))
            self._index += len(some)

    def _take_columns(self, columns: Columns, now: float) -> None:
        fields, total = columns
        if isinstance(fields.stream, np.ndarray):
            fields.stream = fields.stream.tolist()
        for start in range(0, total, 4 * _EVENTS_A_CALL):
            count = min(total - start, 4 * _EVENTS_A_CALL)
            some = fields if count == total else select(fields, slice(start, start + count))
            if isinstance(some.stream, list):
                groups = self._by_stream(some.stream)
                if count < _ROWS_WORTH_A_COLUMN * len(groups):
                    some = scores_by_row(some)
                for stream, rows in groups.items():
                    self._take_own_columns(stream, some, count, rows, now)
            elif (name := self._name(some.stream, range(count))) is not None:
                self._take_own_columns(name, some, count, range(count), now)
            self._index += count

    def _take_own_columns(
        self, stream: str, fields: Event, total: int, rows: Sequence[int], now: float
    ) -> None:
        count = len(rows)
        if (monitor := self._monitor(stream, rows)) is None:
            return
        fields = fields if count == total else select(fields, list(rows))
        fields.stream = None
        try:
            refusals = monitor.observe_columns(fields, count, now)
        except Refused as error:
            self._refuse("bad_columns", rows, f"stream {stream!r}: {error}")
        else:
            self._count(stream, monitor, rows, refusals)

    def _by_stream(self, streams: list[Any]) -> dict[str, Sequence[int]]:
        """Group rows by their stream, in order, and reject those that name none validly."""
        first = streams[0]
        if (first is None or type(first) is str) and streams.count(first) == len(streams):
            name = self._name(first, range(len(streams)))
            return {} if name is None else {name: range(len(streams))}
        groups: dict[str, list[int]] = {}
        for row, stream in enumerate(streams):
            if type(stream) is str and stream in groups:
                groups[stream].append(row)
            elif (name := self._name(stream, [row])) is not None:
                groups.setdefault(name, []).append(row)
        return dict(groups)

    def _name(self, stream: Any, rows: Sequence[int]) -> str | None:
        try:
            return DEFAULT_NAME if stream is None else check_name("stream", stream)
        except Refused as error:
            self._refuse("bad_stream", rows, str(error))
            return None

    def _monitor(self, stream: str, rows: Sequence[int]) -> Monitor | None:
        """Return the stream's monitor, or a new one that is kept only if it counts an event."""
        if stream in self.monitors:
            return self.monitors[stream]
        if len(self.monitors) >= self._max_streams:
            text = (
                f"one stream more than max_streams ({self._max_streams}): raise that, or drop a"
                f" stream with `streameval forget`, to make room for {stream!r}"
            )
        elif self._trials >= _MAX_TRIALS + len(self.monitors):
            text = f"over {_MAX_TRIALS:,} new streams came at once, each with only bad events"
        else:
            try:
                monitor = self._make_monitor(stream)
            except UnknownStream as error:
                self._refuse("unknown_stream", rows, str(error))
                return None
            self._trials += 1
            return monitor
        self._refuse("too_many_streams", rows, text)
        return None

    def _count(
        self, stream: str, monitor: Monitor, rows: Sequence[int], refusals: list[Refusal]
    ) -> None:
        if len(refusals) < len(rows):
            self.monitors[stream] = monitor
            self._counted += len(rows) - len(refusals)
        for at, reason, text in refusals:
            self._refuse(reason, [rows[at]], f"stream {stream!r}: {text}")
