"""What a stream or a log shows, beyond its rows: one sentence wherever a number would mislead."""

import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from streameval._kernels.input.errors import shown
from streameval.accumulators.findings import NOTICEABLE as _NOTICEABLE
from streameval.monitor.snapshot import Compared, Finding
from streameval.windows.calendar import HOUR, WEEK


def of_waiting(kind: str, scored: int, pending: float) -> Iterator[Finding]:
    """What a window's unlabelled predictions show."""
    if pending > _NOTICEABLE * (scored + pending):
        advice = {
            "settled": "they are overdue, and may never come",
            "reopened": "they came after the window had settled, so its alerts wait for them",
        }.get(kind, "the labels that come first may not be typical, so prefer a settled window")
        yield Finding(
            "waiting_for_labels",
            f"{pending / (scored + pending):.0%} of these predictions have no label yet: {advice}.",
        )


def of_names(
    named: Mapping[str, str | None], models: Collection[str], retired: Collection[str] = ()
) -> Iterator[Finding]:
    """``named`` has the model that each setting names, where a slip would do nothing at all."""
    for setting, model in named.items():
        if model is not None and model not in models:
            why = "is retired" if model in retired else "has sent no prediction"
            yield Finding(
                "unknown_model", f"{setting} names the model {shown(model)}, which {why}."
            )


def of_comparison(comparison: Compared | None) -> Iterator[Finding]:
    """What a comparison's rows leave out."""
    if comparison is None:
        return
    compared, waiting = comparison.n, comparison.waiting
    if waiting > _NOTICEABLE * (compared + waiting):
        yield Finding(
            "comparison_lacks_labels",
            f"{waiting / (compared + waiting):.0%} of the ids shared with the champion are overdue "
            "for a label, which may sway the verdict if those are mostly of one class.",
        )
    elif not compared:
        yield Finding(
            "nothing_compared",
            "No row has been compared yet: one needs an `id` that the champion has scored too, "
            "and waits its turn until nearly all earlier labels are in.",
        )


class RecentCounts:
    """A stream's counters over the last one to two spans of time, so that a long good record does
    not hide a new fault, nor a mended one linger."""

    def __init__(self, counters: Mapping[str, int]) -> None:
        self._older = self._newer = counters
        self._turned: float | None = None

    def advance(self, counters: Mapping[str, int], now: float, settle_after: float) -> None:
        if self._turned is None:
            self._turned = now
        elif now - self._turned >= min(max(2 * settle_after, HOUR), WEEK):
            self._older, self._newer, self._turned = self._newer, counters, now

    def of(self, counters: Mapping[str, int]) -> dict[str, int]:
        return {name: count - self._older[name] for name, count in counters.items()}


def of_counts(recent: Mapping[str, int], needed_ids: Callable[[], float]) -> Iterator[Finding]:
    late, orphans, labels = (recent[name] for name in ("late_labels", "orphan_labels", "labels"))
    dropped, predictions = recent["evicted_unsettled"], recent["predictions"]
    if late > _NOTICEABLE * labels:
        yield Finding(
            "late_labels",
            f"{late / max(labels, late):.0%} of recent labels came after `settle_after`, so alerts "
            "and comparisons were read without them: raise it, unless it is `auto`.",
        )
    if dropped:
        yield Finding(
            "ids_dropped",
            f"{dropped / max(predictions, dropped):.0%} of recent predictions were dropped for "
            "want of room, and a fair sample stands for them: rates are less sure, and counts are "
            f"estimates. A `max_ids` of about {float(f'{needed_ids():.2g}'):,.0f} would keep all.",
        )
    elif orphans > _NOTICEABLE * labels:
        yield Finding(
            "unmatched_labels",
            f"{orphans / max(labels, orphans):.0%} of recent labels have found no prediction: "
            "check that both use the same ids, or raise `label_timeout`.",
        )
    if 2 * recent["backfilled"] > predictions:
        yield Finding(
            "backfilled",
            f"{recent['backfilled'] / predictions:.0%} of recent predictions came over an hour "
            "after their `ts`, so short windows lack them: unless that is a backfill, check the "
            "sender's clock and time zone.",
        )


def of_awaited(classes: Collection[object]) -> Iterator[Finding]:
    for each in list(classes)[:1]:
        yield Finding(
            "nothing_settles",
            f"{shown(each)} is often predicted and has hardly been a label, so settled windows and "
            "their alerts wait for its labels: set `settle_after` if they will not come.",
        )


def of_pooling(tag: str, share: float) -> Iterator[Finding]:
    if share > 0.1:
        yield Finding(
            "segments_pooled",
            f"{share:.0%} of the predictions have a value of {shown(tag)} that shares "
            "`__other__`: raise `max_segments`, or use a tag with fewer values.",
        )


def of_log(scored: int, pending: int, unmatched: int, untimed: int) -> Iterator[Finding]:
    """What a log that is all there leaves out of a model's metrics."""
    if pending:
        share = pending / (pending + scored)
        yield Finding(
            "waiting_for_labels",
            f"Predictions with no label, which are in no metric: {pending:,} ({share:.1%}).",
        )
    if unmatched:
        yield Finding("unmatched_labels", f"Labels with no prediction: {unmatched:,}.")
    if untimed:
        yield Finding("untimed", f"Predictions with no time, which are in no period: {untimed:,}.")


def of_lookalikes(kind: str, names: Iterable[str]) -> Iterator[Finding]:
    if pair := next(lookalikes(names), None):
        text = f"The {kind} {pair[0]!a} and {pair[1]!a} look alike, and are counted apart."
        yield Finding("lookalike_names", text)


def lookalikes(names: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Pairs that differ only in case, spacing, Unicode form or a final dot."""
    first: dict[str, str] = {}
    for name in names:
        plain = " ".join(unicodedata.normalize("NFKC", name).casefold().removesuffix(".").split())
        if (other := first.setdefault(plain, name)) != name:
            yield other, name
