"""The driver's state: every micro-batch so far, in one of the engine's monitors. It does no I/O.

Adding a batch makes new totals, so those that are being published are always ones that are stored.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, Self

import msgspec

from streameval.accumulators import Envelope, from_bytes
from streameval.monitor import JoinedMonitor, Settings

from .upgrade import from_version_1

_ENVELOPE = Envelope(b"SEVS", 2, "a query's totals", from_version_1)
_FIXED = (
    *("task", "threshold", "classes", "logits", "windows", "segments"),
    *("label_timeout", "max_models", "max_segments"),
)
_LATEST_CAUSES = 10
_CONFLICT = "a model has made a different prediction for an id that it had used"
_IGNORED = {
    "ignored_corrections": "labels differed from their id's first, which stands",
    "ignored_retractions": "retractions took no label back",
}


class QueryTotals(msgspec.Struct, frozen=True, dict=True):
    parts: dict[str, bytes]
    """The monitor's checkpoint."""
    joined: bool
    started: float
    batch: int = -1
    """The last micro-batch that is counted."""
    time: float = 0.0
    """When it was."""
    arrival: float = 0.0
    """The time of arrival that Spark's watermark follows."""
    counts: dict[str, int] = {}
    """Of these, the monitor has the ones that are its counters too."""
    reasons: dict[str, int] = {}
    latest: list[dict[str, Any]] = []

    @classmethod
    def empty(cls, settings: Settings, stream: str, joined: bool, now: float) -> Self:
        return cls(JoinedMonitor.of(settings, stream).stored(), joined, now)

    @cached_property
    def monitor(self) -> JoinedMonitor:
        """For reading, which moves its time on and changes nothing that is stored."""
        return JoinedMonitor.restore(self.parts)

    def fixed(self) -> dict[str, object]:
        """What gives the totals their meaning, and so cannot change under a checkpoint."""
        settings = {name: getattr(self.monitor.settings, name) for name in _FIXED}
        return {"stream": self.monitor.stream, "joined": self.joined, **settings}

    def plus(self, batch: int, subtotals: Iterable[Mapping[str, Any]], now: float) -> Self:
        """These totals and one micro-batch, which is a row of ``subtotals`` for each group."""
        monitor = JoinedMonitor.restore(self.parts)
        monitor.advance(now)
        fates: Counter[str] = Counter()
        causes: dict[str, str] = {}
        arrival, late = self.arrival, False
        for each in subtotals:
            own = Counter(each["counts"])
            if each["tag"] is None:
                fates += own
                causes |= each["causes"]
            if each["arrival"] is not None:
                late = each["arrival"] <= self.arrival - monitor.settings.label_timeout
                arrival = max(arrival, each["arrival"])
            if each["model"] is not None:
                steps = ((span, each[f"time{at}"]) for at, span in enumerate(monitor.spans))
                times, rows = dict([(None, 0), *steps]), from_bytes(each["state"])
                segment = each["tag"] and (each["tag"], each["value"])
                monitor.add(each["model"], segment, times, rows, own["predicted"], own["expired"])

        counts, reasons = _interpret(fates, causes, late)
        monitor.add_counts(counts)
        latest = [{"time": now, "reason": reason, "text": text} for reason, text in causes.items()]
        return msgspec.structs.replace(
            self,
            parts=monitor.stored(self.parts),
            batch=batch,
            time=now,
            arrival=arrival,
            counts=dict(counts + Counter(self.counts)),
            reasons=dict(reasons + Counter(self.reasons)),
            latest=(self.latest + latest)[-_LATEST_CAUSES:],
        )

    def status(self) -> dict[str, Any]:
        return {
            "started": self.started,
            "received": self.counts.get("received", 0),
            "rejected": sum(self.reasons.values()),
            "reasons": self.reasons,
            "latest": self.latest,
            "streams": [self.monitor.stream],
            "durable": True,
            "batch": self.batch,
            "batch_time": self.time,
        }

    def snapshots(self, now: float) -> list[dict[str, Any]]:
        """The monitor's, with what only Spark's join does. For one thread at a time."""
        own = {n: self.counts.get(n, 0) for n in (*_IGNORED, "dropped_by_watermark")}
        snapshots = self.monitor.snapshots(now)
        for snapshot in snapshots:
            snapshot["counters"] |= own
            snapshot["findings"] += [
                {"code": code, "text": f"{own[code]:,} {what}: Spark corrects no row."}
                for code, what in _IGNORED.items()
                if own[code]
            ]
        return snapshots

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
    received = reasons.total() + fates["sent"] + fates["complete"] + fates["ignored_retractions"]
    if conflicts := fates["distinct_prediction"] + fates["complete"] - fates["predicted"]:
        reasons["id_conflict"], causes["id_conflict"] = conflicts, _CONFLICT
    dropped = fates["sent"] - fates["distinct_prediction"] - fates["distinct_label_alone"]
    counts = {
        "received": received,
        "predictions": fates["predicted"],
        "labels": fates["labelled"] + fates["complete"],
        "dropped_by_watermark" if late else "duplicates": dropped,
        "ignored_corrections": fates["distinct_label"] - fates["labelled"],
        "ignored_retractions": fates["ignored_retractions"],
        "expired": fates["expired"],
        "unmatched_labels": fates["unmatched_labels"],
    }
    return Counter(counts), reasons
