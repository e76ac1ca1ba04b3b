"""What can be said of a window or a period before its labels come."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from streameval._kernels.input.classes import OTHER
from streameval._kernels.join.join import Join
from streameval._kernels.state.intervals import effective_rows, mean, wilson
from streameval._kernels.state.multiclass import FEW_CLASSES
from streameval._kernels.windows.grids import STEPS
from streameval._kernels.windows.predictions import Predictions, pooled
from streameval._kernels.windows.slices import Slice, Slices
from streameval._kernels.windows.timeline import StepTimeline
from streameval.accumulators import ESTIMATED
from streameval.monitor import drift, estimates
from streameval.monitor.snapshot import MOST_CLASSES, Estimate, Finding, Predicted, Window
from streameval.windows.calendar import HOUR

Fields = dict[str, Any]
"""Of a `Window`, with the ``findings`` to add to its own."""
_BATCH_GAP = 900.0


class Step(NamedTuple):
    start: float
    end: float
    held: Slice


def parts_of(steps: Iterable[Step]) -> list[Predictions]:
    return [step.held.predictions for step in steps if step.held.predictions]


def in_spans(steps: Iterable[Step], length: float) -> list[Predictions]:
    """Their predictions, merged into spans of that length."""
    groups = groupby(steps, lambda step: (step.start + step.end) / 2 // length)
    return [_merged(parts) for _, group in groups if (parts := parts_of(group))]


def _merged(parts: list[Predictions]) -> Predictions:
    return pooled(parts, parts[0].limit, parts[0].width > 2) if parts[1:] else parts[0]


def merged_of(steps: Sequence[Step]) -> Predictions | None:
    """None if some of their predictions are from before those were kept."""
    parts = parts_of(steps)
    merged = pooled(parts, parts[0].limit if parts else 2)
    return merged if merged.n >= sum(step.held.count for step in steps) else None


def describe(
    task: str, merged: Predictions | None, pool: drift.Pool | None, own: bool, steady: bool = True
) -> Fields:
    """``predictions`` and ``drift``, and for a model's ``own`` windows ``distribution``."""
    if merged is None:
        return {"predictions": None, "drift": None, "findings": []}
    fields: Fields = {"predictions": _predicted(task, merged, own), "drift": None, "findings": []}
    if pool and merged.n >= drift.FEWEST_ROWS:
        fields["drift"] = found = pool.judge(merged, steady)
        fields |= {"distribution": pool.distribution(merged)} if own else {}
        text = (
            "These predictions are unlike the usual ones: check the model's inputs. An estimate "
            "takes the scores to mean what they did, and may be off."
        )
        fields["findings"] += [Finding("predictions_drifted", text)] * (found.value > found.limit)
    elif own and merged.n:
        why = f"{drift.FEWEST_ROWS} predictions" if pool else f"{drift.FEWEST_WINDOWS} past windows"
        fields["findings"] += [
            Finding("drift_unknown", f"Drift is not known until there are {why}.")
        ]
    return fields


def _predicted(task: str, merged: Predictions, own: bool) -> Predicted:
    value = merged.mean if merged.valued else None
    fields: Fields = {"mean_prediction" if task == "regression" else "mean_score": value}
    if task == "binary":
        fields["positive_rate"] = merged.positives / merged.n if merged.n else None
    elif task == "multiclass":
        counts = merged.decided
        shown = drift.commonest(counts, MOST_CLASSES if own else FEW_CLASSES)
        counts = {str(label): counts[label] for label in sorted(shown, key=str)}
        if rest := merged.n - sum(counts.values()):
            counts[OTHER] = counts.get(OTHER, 0) + rest
        fields["class_shares"] = {label: count / merged.n for label, count in counts.items()}
    return Predicted(n=merged.n, **fields)


def interval_of(name: str, value: float, merged: Predictions) -> list[float]:
    """For ``positive_rate``, or for the mean, whose spread is read off the cells."""
    if name == "positive_rate":
        return list(wilson(value, merged.n))
    counts, values = (table := merged.table())[np.isfinite(table[:, 1]), :2].T
    variance = np.average((values - np.average(values, weights=counts)) ** 2, weights=counts)
    return list(mean(value, variance, max(merged.valued, 2)))


def estimated(
    fields: Fields,
    reference: Callable[[], estimates.Reference | None],
    steps: Sequence[Step],
    window: Window,
    join: Join,
) -> Fields:
    """Adds ``estimate``. In a whole log, nothing is known of how long labels take."""
    now, counters, delays = join.now, join.counters, join.delays
    found: Estimate | None = None
    findings: list[Finding] = []
    if window.n and not window.pending:
        metrics = {name: window.metrics[name] for name in ESTIMATED}
        found = Estimate(metrics, {k: None if x is None else [x, x] for k, x in metrics.items()})
    elif window.pending and not fields["predictions"]:
        found, findings = estimates.withheld("some of the predictions are older than the window")
    elif window.pending and 100 * (window.expired or 0) > window.n + window.pending:
        found, findings = estimates.withheld("some of the predictions were dropped")
    elif window.pending and 100 * counters["ignored"] > counters["labels"]:
        found, findings = estimates.withheld("nobody knows which rows will be labelled `ignore`")
    elif window.pending:
        steps, ages = [step for step in steps if step.held.predictions], None
        if join.label_timeout < math.inf:
            starts, ends = np.array([step[:2] for step in steps]).T
            spans = np.outer(np.minimum(ends, now) - starts, [1 / 6, 1 / 2, 5 / 6])
            ages = np.maximum(now - starts[:, None] - spans, 0)
        sums = [(sum(x.held.rows._weights()), sum(x.held.rows._weights(True))) for x in steps]
        unevenness = window.n / (effective_rows(*np.sum(sums, axis=0)) or math.inf) or 1.0
        found, findings = estimates.estimate(reference(), parts_of(steps), ages, window, unevenness)
        # Labels that come in batches are ahead of their pace after one, and behind before the next.
        gap = delays.longest_gap
        if gap > _BATCH_GAP and delays.last_prediction - delays.last_label <= 1.1 * gap:
            findings = [each for each in findings if each.code != "labels_off_pace"]
    return fields | {"estimate": found, "findings": fields["findings"] + findings}


class Series:
    """One model's or segment's periods, in order, each held against those before it."""

    def __init__(self, task: str, steady: bool = True) -> None:
        self._task, self._steady = task, steady
        self._past: list[Predictions] = []
        self._pool = lru_cache(1)(lambda count, length: drift.Pool.of(self._past[:count], length))

    def describe(self, steps: Sequence[Step], length: float, *, own: bool = False) -> Fields:
        count = len(self._past)
        # Among many, the latest few change the pool little, and it takes a millisecond to make.
        pool = self._pool(count if count < 24 else count - count % 8, round(length / HOUR) * HOUR)
        self.skip(steps)
        merged = self._past[-1] if len(self._past) > count else Predictions(2)
        is_whole = merged.n >= sum(step.held.count for step in steps)
        return describe(self._task, merged if is_whole else None, pool, own, self._steady)

    def skip(self, steps: Sequence[Step]) -> None:
        self._past += [_merged(parts)] if (parts := parts_of(steps)) else []


class Past:
    """Keeps what is worked out from the past, as that changes slowly."""

    def __init__(self) -> None:
        self._pools: dict[Slices, dict[int, drift.Pool | None]] = {}
        self._references: dict[tuple[object, float], tuple[object, estimates.Reference | None]] = {}

    def pool(self, slices: Slices, last: int, stagger: int) -> drift.Pool | None:
        """For the span that ends with the step ``last``. With a ``stagger`` each, segments do not
        all make theirs in one round."""
        end = (last + 1 - STEPS - stagger % STEPS) // STEPS
        if end not in (pools := self._pools.setdefault(slices, {})):
            period = _period_of(slices)
            starts = (end - drift.POOL_WINDOWS) * period, end * period
            steps = (x for x in history_of(slices) if starts[0] <= (x[0] + x[1]) / 2 < starts[1])
            pools[end] = drift.Pool.of(in_spans(steps, period), period)
            if len(pools) > 3:
                del pools[next(iter(pools))]
        return pools[end]

    def reference(
        self, key: object, settled: Sequence[Step], length: float
    ) -> estimates.Reference | None:
        """It is made again when the ``settled`` rows have changed by a hundredth, or moved on."""
        if not settled:
            return None
        rows = sum(step.held.rows.n or step.held.count for step in settled)
        stamp = round(100 * math.log1p(rows)), settled[-1].end // (length / 4)
        if self._references.get((key, length), (None,))[0] != stamp:
            spans = in_spans(settled, length)[-100:]
            self._references[key, length] = stamp, estimates.Reference(spans) if spans else None
        return self._references[key, length][1]

    def keep_only(self, windows: Any) -> None:
        """Lets go of what is of sets that have gone."""
        kept = {x for _, each in windows.sets() for x in (each, *each.by_time)}
        self._pools = {key: x for key, x in self._pools.items() if key in kept}
        self._references = {key: x for key, x in self._references.items() if key[0] in kept}


def _period_of(slices: Slices) -> float:
    assert isinstance(slices._timeline, StepTimeline)
    return slices._timeline.period


def history_of(slices: Slices) -> list[Step]:
    """All that a time window has, with the whole periods that have left it."""
    period = _period_of(slices)
    tiers = (slices._past, period), (slices._coarse, period), (slices._fine, period / STEPS)
    steps = [Step(at * size, (at + 1) * size, x) for of, size in tiers for at, x in of.items()]
    return sorted(steps, key=lambda step: step.start)


def span_of(slices: Slices, last: int) -> list[Step]:
    """The steps of the span that ends with the step ``last``."""
    line, period = slices._timeline, _period_of(slices)
    if line.coarse_from <= last < line.coarse_to:
        held, size, indexes = slices._coarse, period, range(last // STEPS, last // STEPS + 1)
    else:
        held, size, indexes = slices._fine, period / STEPS, range(last + 1 - STEPS, last + 1)
    return [Step(at * size, (at + 1) * size, held[at]) for at in indexes if at in held]
