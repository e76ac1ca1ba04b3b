"""What a comparison's rows say of the challenger, and why."""

import math
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from streameval._kernels.input.errors import shown
from streameval._kernels.state.comparison import ComparisonKernel
from streameval._kernels.state.differences import BLOCK_ROWS, Differences
from streameval._kernels.state.intervals import UNDEFINED, Interval
from streameval.accumulators import sequences

Verdict = Literal["better", "worse", "mixed", "undecided"]
Loss = Literal["zero_one", "brier", "log_loss", "mae", "mse"]

_NAMES = {
    "zero_one": "error rate",
    "brier": "Brier score",
    "log_loss": "log loss",
    "mae": "MAE",
    "mse": "MSE",
    "rmse": "RMSE",
    "auc": "AUC",
    "auc_macro": "AUC",
}
_CLEARLY = 2.33
"""Standard errors. A needless ``mixed`` costs little, so this is less than a verdict takes."""
_FAR = 0.05


class Judgement(NamedTuple):
    verdict: Verdict
    reason: str
    loss: Loss
    difference: float
    interval: Interval
    left_out: int


def losses_of(task: str) -> tuple[Loss, ...]:
    """In the order in which a comparison keeps them."""
    return ("mae", "mse") if task == "regression" else ("zero_one", "brier", "log_loss")


def check_loss(task: str, loss: object) -> Loss | None:
    if loss is not None and loss not in (losses := losses_of(task)):
        raise ValueError(f"loss is {shown(loss)}: expected one of {', '.join(losses)}")
    return next((each for each in losses_of(task) if each == loss), None)


def judge(comparison: ComparisonKernel, loss: Loss | None) -> Judgement:
    champion: Any = comparison._champion
    kept = dict(zip(losses_of(champion.task), comparison._differences, strict=False))
    means = {name: sequences.of_all(each) for name, each in kept.items()}
    rows = max(mean.rows for mean in means.values())
    if loss is None and champion.task == "regression":
        loss = "mae"
    elif loss is None:
        # Scores that are no probabilities still lie between 0 and 1 now and then.
        proper = 2 * means["brier"].rows >= rows and 20 * comparison._improper <= rows
        loss = "brier" if proper else "zero_one"
    mean, name = means[loss], _NAMES[loss]
    left_out = rows - mean.rows + sequences.capped(kept[loss])
    if not mean.rows:
        why = "No row has had probabilities from both" if rows else "No row has been compared yet"
        return Judgement("undecided", f"{why}.", loss, math.nan, UNDEFINED, left_out)

    z, swing = sequences.multiplier(mean.rows), _swing(comparison, loss)
    unseen = swing * _unseen_rows(comparison)
    low, high = mean.interval(z, unseen)
    # Each row that came out of order stands for one still missing, perhaps all on one side.
    doubt = swing * (min(comparison._late, comparison._waiting) + comparison._early) / mean.rows
    most = 1.0 if loss in ("zero_one", "brier") else math.inf
    low, high = max(low - doubt, -most), min(high + doubt, most)
    verdict: Verdict = "better" if high < 0 else "worse" if low > 0 else "undecided"
    over = f"Over {mean.rows:,} row{'s' * (mean.rows > 1)}"
    if verdict == "undecided" and not high - low < 2 * most:
        reason = f"{over}, it is too early to tell."
    elif verdict == "undecided":
        reason = f"{over}, its {name} less the champion's may be from {low:.2g} to {high:.2g}."
    else:
        reason = f"{over}, its {name} is {verdict} than the champion's by {abs(mean.value):.2g}"
        side = 1 if verdict == "better" else -1
        doubts = [
            *_latest_against(kept[loss], side, z, unseen),
            *_others_against(comparison, means, side),
            *_decisions_against(kept.get("zero_one"), side, z),
        ]
        other = "worse" if verdict == "better" else "better"
        reason += f", but {doubts[0].format(other)}." if doubts else "."
        verdict = "mixed" if doubts else verdict
    return Judgement(verdict, reason, loss, mean.value, (low, high), left_out)


def _swing(comparison: ComparisonKernel, loss: Loss) -> float:
    """About the most by which two models' losses differ on one row."""
    if loss in ("mae", "mse"):
        return float(getattr(comparison._champion, loss) + getattr(comparison._challenger, loss))
    return 4.0 if loss == "log_loss" else 1.0


def _unseen_rows(comparison: ComparisonKernel) -> float:
    """Until a rare class comes, the model that never answers it seems the better. So the variance
    allows for two more runs of labels of the rarer classes, as long as those seen so far."""
    champion: Any = comparison._champion
    if champion.task == "regression":
        return 3.0
    rarer = champion.n * (1 - champion.baseline_accuracy)
    return math.sqrt(2) * float(
        min((rarer + BLOCK_ROWS) / (comparison._changes / 2 + 1), BLOCK_ROWS)
    )


def _is_against(interval: Interval, side: int) -> bool:
    """``side`` is 1 if the verdict would be that the challenger is better, and else -1."""
    return interval[0] > 0 if side > 0 else interval[1] < 0


def _latest_against(differences: Differences, side: int, z: float, unseen: float) -> Iterator[str]:
    for mean in sequences.of_latest(differences):
        if _is_against(mean.interval(z, unseen), side):
            yield f"over the latest {mean.rows:,} it is clearly {{}}"


def _decisions_against(errors: Differences | None, side: int, z: float) -> Iterator[str]:
    """Good scores say nothing of a `y_pred` that does not follow them, or has taken their place."""
    for mean in (sequences.of_all(errors), *sequences.of_latest(errors)) if errors else ():
        low, high = mean.interval(z) if mean.rows else UNDEFINED
        if _is_against((low - _FAR, high + _FAR), side):
            yield f"over the latest {mean.rows:,} its error rate is far {{}}"


def _others_against(
    comparison: ComparisonKernel, means: dict[Loss, sequences.Mean], side: int
) -> Iterator[str]:
    """A metric differs clearly if it does row by row, or if the two intervals are far apart."""
    sides: list[Any] = [comparison._challenger, comparison._champion]
    intervals = [each.intervals() for each in sides]
    # One extreme weight rules the metrics, but not the differences, where it is capped.
    is_ruled = any(map(sequences.capped, comparison._differences))
    paired = {"log_loss": means.get("log_loss"), "rmse": means.get("mse")}
    for name in filter(intervals[0].__contains__, ("auc", "auc_macro", "log_loss", "rmse")):
        ours, theirs = (getattr(each, name) for each in sides)
        (our_low, our_high), (their_low, their_high) = (each[name] for each in intervals)
        gap = ours - theirs
        apart = (
            gap - math.hypot(ours - our_low, their_high - theirs),
            gap + math.hypot(our_high - ours, theirs - their_low),
        )
        mean = paired.get(name)
        if (not is_ruled and _is_against(apart, -side if "auc" in name else side)) or (
            mean
            and mean.rows
            and not math.isnan(gap)
            and _is_against(mean.interval(_CLEARLY), side)
        ):
            yield f"its {_NAMES[name]} is clearly {{}} ({ours:.3g} against {theirs:.3g})"
