"""Findings: one sentence wherever a number would mislead."""

import math
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import cast

from streameval._kernels.input.errors import shown
from streameval._kernels.state.intervals import Interval, effective_rows
from streameval.accumulators import Accumulator, BinaryMetrics, MulticlassMetrics, RegressionMetrics
from streameval.accumulators.curves import are_probabilities
from streameval.accumulators.thresholds import cuts
from streameval.monitor.snapshot import Compared, Finding
from streameval.windows.calendar import HOUR, WEEK

FEW_ROWS = 30
"""With fewer rows than this, a metric is too noisy to judge; with fewer of a class, to trust."""
_NOTICEABLE = 0.01
_STRAY = 1000
_ROUGH_AUC = 0.02
"""Well over what the coarser bins of a segment leave with ordinary scores."""


def of_rows(
    rows: Accumulator, metrics: Mapping[str, float], intervals: Mapping[str, Interval]
) -> Iterator[Finding]:
    """What the rows themselves show. Any comparison with an undefined metric is false."""
    if isinstance(rows, RegressionMetrics):
        yield from _of_regression(rows, metrics["r2"])
        return
    accuracy, baseline = metrics["accuracy"], metrics["baseline_accuracy"]
    if rows.n >= FEW_ROWS and accuracy <= baseline < 1:
        yield Finding(
            "no_better_than_baseline",
            f"Accuracy is {accuracy:.1%}, and always answering the commonest class would score "
            f"{baseline:.1%}.",
        )
    auc = "auc" if rows.task == "binary" else "auc_macro"
    if intervals[auc][1] < 0.5:
        yield Finding(
            "auc_below_half",
            f"AUC is {metrics[auc]:.3f}, clearly under 0.5: the labels, or the order of "
            "`classes`, may be flipped.",
        )
    if metrics["auc_error"] > _ROUGH_AUC:
        yield Finding(
            "rough_auc",
            f"AUC is known only to within {metrics['auc_error']:.2g}, as many rows share bins "
            "that could not be split in time.",
        )
    if 0 < (share := _scored_share(rows)) < 1 - _NOTICEABLE:
        yield Finding(
            "rows_without_scores",
            f"Only {share:.0%} of the rows have a `y_score`: AUC and log loss are of those alone.",
        )
    if isinstance(rows, BinaryMetrics | MulticlassMetrics) and _are_not_logits(rows):
        yield Finding(
            "scores_not_logits",
            "The scores all lie as close together as probabilities do: if that is what they are, "
            "do not set `logits`.",
        )
    if isinstance(rows, BinaryMetrics):
        yield from _of_binary_scores(rows)
        yield from _of_binary_rows(rows)
    elif isinstance(rows, MulticlassMetrics):
        yield from _of_classes(rows, metrics["f1_macro"])


def _of_regression(rows: RegressionMetrics, r2: float) -> Iterator[Finding]:
    if rows.n >= FEW_ROWS and r2 < 0:
        yield Finding(
            "r2_below_zero", f"R² is {r2:.3g}: always answering the mean target would be closer."
        )
    counted, zeros = rows._zero_targets
    if zeros > _NOTICEABLE * counted:
        yield Finding(
            "mape_leaves_out_rows",
            f"MAPE leaves out the {zeros / counted:.0%} of the rows whose target is 0: read "
            "`wape`, which counts their errors too.",
        )
    if older := rows._older_rows:
        yield Finding(
            "older_rows",
            f"{older:,} of these rows were stored without what `wape` and the quantiles need: "
            "`all` gives those for the newer rows, and a time window once the older have left it.",
        )


def _of_classes(rows: MulticlassMetrics, f1_macro: float) -> Iterator[Finding]:
    hits, actual, predicted = rows._margins()
    if rows.n >= FEW_ROWS and any(actual) and not any(map(min, actual, predicted)):
        yield Finding(
            "no_shared_class",
            "No class is both a label and a prediction, so every row is wrong: check that the "
            "two are spelled alike.",
        )
    sizes, total = list(map(int.__add__, actual, predicted)), sum(actual)
    strays = [at for at, size in enumerate(sizes) if 0 < size * _STRAY < total]
    if strays and (
        rest := [
            2 * tp / size for tp, size in zip(hits, sizes, strict=True) if size * _STRAY >= total
        ]
    ):
        without = sum(rest) / len(rest)
        if without - f1_macro > 2 * _NOTICEABLE:
            classes, more = rows.classes, f" and {len(strays) - 3:,} more" * (len(strays) > 3)
            yield Finding(
                "stray_class",
                f"{', '.join(shown(classes[at]) for at in strays[:3])}{more} came in under 0.1% "
                "of the rows, yet a macro average counts each class alike: without, `f1_macro` "
                f"would be {without:.3f}. If that is a slip, give `classes`.",
            )


def _scored_share(rows: Accumulator) -> float:
    """Of the rows' weight."""
    if isinstance(rows, MulticlassMetrics) and rows._unranked:
        return 0.0
    if isinstance(rows, MulticlassMetrics):
        rankings, total = rows._rankings(), float(rows.confusion_matrix.sum())
    else:
        binary = cast(BinaryMetrics, rows)
        rankings, total = [binary._ranking()], sum(binary._weights())
    return (rankings[0].negatives + rankings[0].positives) / total if total else 0.0


def _are_not_logits(rows: BinaryMetrics | MulticlassMetrics) -> bool:
    """Probabilities that are taken for logits give log-odds that span 2 at most."""
    if not rows.logits or rows.n < FEW_ROWS:
        return False
    rankings = [rows._ranking()] if isinstance(rows, BinaryMetrics) else rows._rankings()
    spans = [each.highest - each.lowest for each in rankings if each.highest > each.lowest]
    return bool(spans) and max(spans) <= 2


def _of_binary_scores(rows: BinaryMetrics) -> Iterator[Finding]:
    lowest, highest = rows._ranking().lowest, rows._ranking().highest
    if math.isnan(lowest) or rows.logits:
        return
    span = f"Scores run from {lowest:.3g} to {highest:.3g}"
    if _are_confidences(rows, lowest, highest):
        yield Finding(
            "score_of_predicted_class",
            f"{span} and `y_pred` does not follow them, so they look like the predicted class's "
            "probability: AUC and log loss need that of the positive class.",
        )
    elif not (are_probabilities(lowest, highest) or rows.threshold != 0.5 or _own_decisions(rows)):
        yield Finding(
            "scores_not_probabilities",
            f"{span}, so they are not probabilities: set `logits` or `threshold`, or send "
            "`y_pred` with them.",
        )


def _are_confidences(rows: BinaryMetrics, lowest: float, highest: float) -> bool:
    """Whether the scores are all from a half to 1, or 50% to 100%, and yet no threshold on them
    gives the decisions."""
    whole = 100 if highest > 2 else 1
    if rows.n < FEW_ROWS or not are_probabilities(lowest / whole * 2 - 1, highest / whole):
        return False
    _, fp, tp = cuts(rows._bins())
    unscored = rows.confusion_matrix.sum(axis=1) - (fp[-1], tp[-1])
    slack = 1e-9 * (fp[-1] + tp[-1])
    # A threshold inside a bin gives counts between those of its two edges.
    fits = [
        (cut[:-1] - slack <= decided) & (decided <= cut[1:] + spare + slack)
        for cut, decided, spare in zip((fp, tp), (rows.fp, rows.tp), unscored, strict=True)
    ]
    return not (fits[0] & fits[1]).any()


def _of_binary_rows(rows: BinaryMetrics) -> Iterator[Finding]:
    (tn, fp, fn, tp), (tn2, fp2, fn2, tp2) = rows._weights(), rows._weights(squared=True)
    count, kind, rates = min(
        (effective_rows(tp + fn, tp2 + fn2), "positives", "recall, F1"),
        (effective_rows(tn + fp, tn2 + fp2), "negatives", "specificity"),
        key=lambda side: side[0],
    )
    if rows.n and round(count) < FEW_ROWS:
        number = "number" if tn + fp + fn + tp == rows.n else "effective number"
        yield Finding(
            f"few_{kind}",
            f"The {number} of {kind} is {count:.0f}, too few for {rates} or AUC to say much.",
        )


def _own_decisions(rows: BinaryMetrics) -> bool:
    """Whether more rows have a score on one side of the threshold than were decided that way."""
    low, high, negative, positive = rows._bins()
    sides = high < rows.threshold, low >= rows.threshold
    by_score = [(negative + positive)[side].sum() for side in sides]
    return bool((by_score > rows.confusion_matrix.sum(axis=0) * (1 + 1e-9)).any())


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


def of_names(named: Mapping[str, str | None], models: Collection[str]) -> Iterator[Finding]:
    """``named`` has the model that each setting names, where a slip would do nothing at all."""
    for setting, model in named.items():
        if model is not None and model not in models:
            yield Finding(
                "unknown_model",
                f"{setting} names the model {shown(model)}, which has sent no prediction.",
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
            "for a label, which may sway the verdict: raise `settle_after` if they are to come.",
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
