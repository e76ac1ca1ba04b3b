"""What an accumulator's rows show: one sentence wherever a number would mislead."""

import math
from collections.abc import Iterator, Mapping

from streameval._kernels.input.errors import shown
from streameval._kernels.state.intervals import Interval, effective_rows
from streameval.accumulators.base import Accumulator, Finding
from streameval.accumulators.binary import BinaryMetrics
from streameval.accumulators.curves import are_probabilities
from streameval.accumulators.multiclass import MulticlassMetrics
from streameval.accumulators.regression import RegressionMetrics
from streameval.accumulators.thresholds import cuts
from streameval.accumulators.weights import of_all, of_scored

FEW_ROWS = 30
"""With fewer rows than this, a metric is too noisy to judge; with fewer of a class, to trust."""
NOTICEABLE = 0.01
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
    if 0 < (share := _scored_share(rows)) < 1 - NOTICEABLE:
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
    if zeros > NOTICEABLE * counted:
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
        if without - f1_macro > 2 * NOTICEABLE:
            classes, more = rows.classes, f" and {len(strays) - 3:,} more" * (len(strays) > 3)
            yield Finding(
                "stray_class",
                f"{', '.join(shown(classes[at]) for at in strays[:3])}{more} came in under 0.1% "
                "of the rows, yet a macro average counts each class alike: without, `f1_macro` "
                f"would be {without:.3f}. If that is a slip, give `classes`.",
            )


def _scored_share(rows: Accumulator) -> float:
    """Of the rows' weight."""
    total = of_all(rows)
    return of_scored(rows) / total if total else 0.0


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
