"""The driver's state: every micro-batch so far, merged into steps of time. It does no I/O.

Adding a batch makes new totals, so those that are being published are always ones that are stored.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

import msgspec

from streameval._kernels.windows.sets import SEGMENT_BINS
from streameval._kernels.windows.time import STEPS
from streameval.accumulators import Accumulator, Envelope, from_bytes
from streameval.monitor import parse_window

from .folding import Problem

# Version 1 lacks only fields that have a default, and each accumulator in it upgrades itself.
_ENVELOPE = Envelope(b"SEVS", 2, "a query's totals", upgrade=bytes)
_LATEST_CAUSES = 10
_CONFLICT = "a model has made a different prediction for an id that it had used"


class Settings(msgspec.Struct, frozen=True):
    """What gives stored totals their meaning, and so cannot change under a checkpoint."""

    stream: str
    problem: Problem
    windows: tuple[str, ...]
    segments: tuple[str, ...]
    joined: bool
    label_timeout: float
    max_models: int
    max_segments: int

    @property
    def periods(self) -> list[float]:
        return sorted({parse_window(name).size for name in self.windows} - {0})

    def empty(self, tag: str | None) -> Accumulator:
        return self.problem.empty()._spawn(0 if tag is None else SEGMENT_BINS)


class Place(NamedTuple):
    """One step of one window of a model or of one of its segments. ``all`` has period 0."""

    model: str
    tag: str | None
    value: str | None
    period: float
    step: int


class Cell(NamedTuple):
    state: bytes
    predicted: int
    expired: int


def step_of(time: float, period: float) -> int:
    return math.floor(time * STEPS / period) if period else 0


class Totals(msgspec.Struct, frozen=True):
    settings: Settings
    started: float
    batch: int = -1
    """The last micro-batch that is counted."""
    time: float = 0.0
    """When it was."""
    arrival: float = 0.0
    """The time of arrival that Spark's watermark follows."""
    cells: dict[Place, Cell] = {}
    counts: dict[str, int] = {}
    reasons: dict[str, int] = {}
    latest: list[dict[str, Any]] = []

    def plus(self, batch: int, tallies: Iterable[Mapping[str, Any]], now: float) -> Self:
        """These totals and one micro-batch, which is a row of ``tallies`` for each group."""
        fates: Counter[str] = Counter()
        causes: dict[str, str] = {}
        parts: dict[Place, list[Mapping[str, Any]]] = {}
        periods, arrival = self.settings.periods, self.arrival
        late = False
        for tally in tallies:
            if tally["tag"] is None:
                fates.update(tally["counts"])
                causes |= tally["causes"]
            if tally["arrival"] is not None:
                late = tally["arrival"] <= self.arrival - self.settings.label_timeout
                arrival = max(arrival, tally["arrival"])
            if tally["model"] is not None:
                steps = [(0.0, 0), *((p, tally[f"step{at}"]) for at, p in enumerate(periods))]
                for period, step in steps:
                    if step is not None:
                        place = Place(tally["model"], tally["tag"], tally["value"], period, step)
                        parts.setdefault(place, []).append(tally)

        cells = self.cells | {place: self._merged(place, own) for place, own in parts.items()}
        counts, reasons = _interpret(fates, causes, late)
        latest = [{"time": now, "reason": reason, "text": text} for reason, text in causes.items()]
        return msgspec.structs.replace(
            self,
            batch=batch,
            time=now,
            arrival=arrival,
            cells={at: c for at, c in cells.items() if at.step > step_of(now, at.period) - STEPS},
            counts=dict(counts + Counter(self.counts)),
            reasons=dict(reasons + Counter(self.reasons)),
            latest=(self.latest + latest)[-_LATEST_CAUSES:],
        )

    def _merged(self, place: Place, tallies: list[Mapping[str, Any]]) -> Cell:
        state, predicted, expired = self.cells.get(place, (None, 0, 0))
        rows = self.settings.empty(place.tag) if state is None else from_bytes(state)
        for tally in tallies:
            if tally["state"] is not None:
                rows.merge(from_bytes(tally["state"]))
            predicted += tally["counts"].get("predicted", 0)
            expired += tally["counts"].get("expired", 0)
        return Cell(rows.to_bytes(), predicted, expired)

    def to_bytes(self) -> bytes:
        return _ENVELOPE.seal(msgspec.msgpack.encode(self))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return msgspec.msgpack.decode(_ENVELOPE.open(data), type=cls)


def _interpret(
    fates: Counter[str], causes: dict[str, str], late: bool
) -> tuple[Counter[str], Counter[str]]:
    """A batch's counters and refusals. Spark drops a row without a word, so what it dropped is
    the difference between the rows that went in and those that came out."""
    reasons = Counter({reason: fates[reason] for reason in causes})
    received = reasons.total() + fates["sent"] + fates["complete"]
    if conflicts := fates["distinct_prediction"] + fates["complete"] - fates["predicted"]:
        reasons["id_conflict"], causes["id_conflict"] = conflicts, _CONFLICT
    dropped = fates["sent"] - fates["distinct_prediction"] - fates["distinct_label_alone"]
    counts = {
        "received": received,
        "predictions": fates["predicted"],
        "labels": fates["labelled"] + fates["complete"],
        "dropped_by_watermark" if late else "duplicates": dropped,
        "ignored_corrections": fates["distinct_label"] - fates["labelled"],
        "expired": fates["expired"],
        "unmatched_labels": fates["unmatched_labels"],
    }
    return Counter(counts), reasons
