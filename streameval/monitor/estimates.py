"""What a binary window's metrics will settle at, from its labels so far and its other scores.

The labels so far are no fair sample while one class's are slower, and scores alone miss a model
that breaks while they look the same. So both are used: a waiting row is positive with the chance
that its score gives, allowing for how long it has waited (Chapelle, 2014).
"""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from streameval._kernels.state import intervals
from streameval._kernels.windows.predictions import Predictions, pooled
from streameval.accumulators import ESTIMATED
from streameval.monitor.calibration import (
    NEGATIVE,
    POSITIVE,
    UNLABELLED,
    Calibration,
    Cells,
    Floats,
    survival,
)
from streameval.monitor.snapshot import Estimate, Finding, Window

FEWEST_SETTLED = 1000
_HALF_LIFE = 7
_RECORD_LENGTH = 10
_WIDEST = 0.1
_GRAIN = 0.0013
"""What the bins of scores and delays cost, which shows only with very many rows."""
_OFFSET_SD = 2.0
_CHANGED = 39.3
"""Chi-squared's 99.9% point for the 16 groups."""
_BANDS = np.unique((1.35 ** np.arange(30)).astype(int))
_Z = NormalDist().inv_cdf(0.975)


class Reference:
    """A model's settled rows, given in spans about as long as the window, from the oldest."""

    def __init__(self, spans: Sequence[Predictions]) -> None:
        self.pool = Predictions(spans[0].limit, True)
        # A short window's history would otherwise be forgotten before it had enough rows.
        ages = np.cumsum([max(min(x.n / FEWEST_SETTLED / 3, 1), 1e-3) for x in reversed(spans)])
        fading = 0.5 ** ((ages[::-1] - ages[0]) / _HALF_LIFE)
        for span, factor in zip(spans, fading.tolist(), strict=True):
            self.pool.absorb(span, factor)
        cells = Cells(self.pool)
        found = cells.of(spans)
        self.labelled = float(found[..., :UNLABELLED].sum())
        self.record = _record(cells, found, fading)


@np.errstate(all="ignore")
def _record(cells: Cells, spans: Floats, fading: Floats) -> Floats:
    """For each metric, the square of how far scores alone have lately been off, beyond chance."""
    before, excess = (spans * fading[:, None, None]).cumsum(axis=0), []
    for at in range(max(len(spans) - _RECORD_LENGTH, 1), len(spans)):
        rows = spans[at, :, :UNLABELLED].sum(axis=1)
        if rows.any() and before[at - 1, :, :UNLABELLED].any():
            fit = Calibration(before[at - 1] / fading[at - 1])
            values, slopes = cells.metrics(rows * fit.chances, rows)
            chance = slopes**2 @ (rows * fit.chances * (1 - fit.chances))
            errors = values - cells.metrics(spans[at, :, POSITIVE], rows)[0]
            excess.append(np.nan_to_num(errors**2 - chance - fit.variance(slopes * rows)))
    if len(excess) < 2:
        return np.zeros(len(ESTIMATED))
    student = intervals.mean(0, len(excess), len(excess) + 1)[1]
    return np.asarray(student**2 * np.maximum(np.mean(excess, axis=0), 0))


class _Blend(NamedTuple):
    values: Floats
    variances: Floats
    positives: Floats
    chances: Floats
    refitted: bool


def _blend(cells: Cells, fit: Calibration, steps: Floats, unlabelled: Floats) -> _Blend:
    """``unlabelled`` is the `survival` of the two classes. If the labels so far clearly do not fit
    the scores as they used to, the chances get an offset for each group of scores."""
    negatives, positives, _ = steps.sum(axis=0).T
    waiting, made = steps[..., UNLABELLED], steps.sum(axis=2)
    rows, (if_negative, if_positive) = made.sum(axis=0), np.maximum(unlabelled, 1e-4)

    def given(chances: Floats) -> tuple[Floats, Floats]:
        """A waiting row's chance of being positive, and any row's of still waiting."""
        waits = chances * if_positive + (1 - chances) * if_negative
        return chances * if_positive / waits, waits

    def likelihood(chances: Floats, waits: Floats) -> float:
        labels = positives @ np.log(chances) + negatives @ np.log1p(-chances)
        return float(labels + np.vdot(waiting, np.log(waits)))

    chances, groups, offsets = fit.chances, cells.groups(rows), np.zeros(16)
    usual = shares, waits = given(chances)
    for _ in range(20):
        surplus = positives + (waiting * shares).sum(axis=0) - rows * chances
        hidden = (made * waits * shares * (1 - shares)).sum(axis=0)
        known = np.bincount(groups, rows * chances * (1 - chances) - hidden, 16)
        information = np.maximum(known, 0) + _OFFSET_SD**-2
        step = (np.bincount(groups, surplus, 16) - offsets / _OFFSET_SD**2) / information
        if not offsets.any() and step**2 @ information < _CHANGED / 3:
            break  # The whole gain would be about that.
        offsets += np.clip(step, -1, 1)
        chances = 1 / (1 + (1 / fit.chances - 1) * np.exp(-offsets[groups]))
        shares, waits = given(chances)
        if abs(step).max() < 0.01:
            break
    gain = likelihood(chances, waits) - likelihood(fit.chances, usual[1])
    refitted = 2 * gain / (1 + rows.sum() / fit.labelled.sum()) > _CHANGED
    before = cells.metrics(positives + (waiting * usual[0]).sum(axis=0), rows)[0]
    shares = shares if refitted else usual[0]
    expected, doubt = positives + (waiting * shares).sum(axis=0), waiting * shares * (1 - shares)
    (values, slopes), doubt = cells.metrics(expected, rows), doubt.sum(axis=0)
    if refitted:
        of_fit = np.array([np.bincount(groups, x * doubt, 16) ** 2 for x in slopes])
        of_fit = of_fit @ (1 / information) + (0.1 * (values - before)) ** 2
    else:
        of_fit = fit.variance(slopes * doubt / (fit.chances * (1 - fit.chances)))
    return _Blend(values, slopes**2 @ doubt + of_fit, expected, chances, refitted)


def _paces(chances: Floats, steps: Floats, unlabelled: Floats, known: bool) -> list[float]:
    """For each class, its labels over those that were due; 1 unless that is clearly off."""
    made, paces = steps.sum(axis=2), []
    for truth, shares in ((NEGATIVE, 1 - chances), (POSITIVE, chances)):
        seen, due = steps[..., truth].sum(), np.vdot(made * shares, 1 - unlabelled[truth])
        is_off = abs(seen - due) > max(0.1 * due, 3 * math.sqrt(due + 1)) or not known
        paces.append(float(seen / due) if is_off and due > 0 else 1.0)
    return paces


def _unknown_share(cells: Cells, fit: Calibration, rows: Floats, waiting: Floats) -> float:
    """Of the waiting rows, those in groups of scores that have had few labels, unless the groups
    on either side leave little doubt of their chance."""
    groups = cells.groups(rows)
    fair = np.bincount(groups, rows, 16) / rows.sum() * fit.labelled.sum()
    labelled = fit.labelled + rows - waiting
    seen = np.bincount(groups, labelled, 16)
    known = (seen >= np.minimum(fair / 10, 30)) & (seen > 0)
    chances = np.bincount(groups, labelled * fit.chances, 16) / np.maximum(seen, 1e-300)
    least = np.maximum.accumulate(np.where(known, chances, 0))
    most = np.minimum.accumulate(np.where(known, chances, 1)[::-1])[::-1]
    return float(waiting[(~known & (most > 1.25 * least))[groups]].sum() / (waiting.sum() or 1))


def withheld(why: str) -> tuple[None, list[Finding]]:
    return None, [Finding("estimate_withheld", f"There is no estimate, as {why}.")]


@np.errstate(all="ignore")
def estimate(
    reference: Reference | None,
    parts: Sequence[Predictions],
    ages: Floats | None,
    window: Window,
    unevenness: float,
) -> tuple[Estimate | None, list[Finding]]:
    """``ages`` has a few for each part, if its labels' delays mean anything. ``unevenness`` is the
    window's rows over their effective number."""
    if reference is None or reference.labelled < FEWEST_SETTLED:
        return withheld(f"fewer than {FEWEST_SETTLED:,} of the model's rows have settled")
    pool = pooled([reference.pool, *parts], reference.pool.limit, True)
    cells = Cells(pool)
    settled, steps = cells.of([reference.pool])[0], cells.of(parts)
    if not settled[:, :UNLABELLED].any():
        return withheld("the settled rows weigh nothing beside these")
    fit, rows, waiting = Calibration(settled), steps.sum(axis=(0, 2)), steps[..., UNLABELLED].sum(0)
    if (share := _unknown_share(cells, fit, rows, waiting)) > 0.05:
        return withheld(f"{share:.0%} of the waiting rows have scores that hardly ever get a label")

    known = ages is not None and reference.pool.delays is not None
    if ages is not None and reference.pool.delays is not None:
        by_step = survival(reference.pool.delays, settled, cells.delay_groups, ages)
        # Steps of about one age are taken together, to save time.
        oldest = _BANDS[len(steps) > _BANDS].tolist()
        starts, sizes = [0, *(len(steps) - x for x in reversed(oldest))], steps.sum(axis=(1, 2))
        steps, sizes = np.add.reduceat(steps, starts), sizes[:, None] + 1e-300
        by_band = np.add.reduceat(by_step * sizes, starts, 1) / np.add.reduceat(sizes, starts)
        unlabelled = by_band[..., cells.delay_groups]
    else:
        missing = steps[..., UNLABELLED].sum(axis=1) / np.maximum(steps.sum(axis=(1, 2)), 1e-300)
        unlabelled = np.broadcast_to(missing[:, None], (2, *steps.shape[:2]))
    plain = blend = _blend(cells, fit, steps, unlabelled)
    paces = _paces(fit.chances, steps, unlabelled, known)
    if plain.refitted and _paces(plain.chances, steps, unlabelled, known) == [1, 1]:
        paces = [1, 1]  # The labels have come, only of the other class.
    if paces != [1, 1]:
        paced = 1 - np.minimum((1 - unlabelled) * np.reshape(paces, (2, 1, 1)), 1)
        blend = _blend(cells, fit, steps, paced)

    share, values = waiting.sum() / (rows.sum() or 1), blend.values
    halves = _Z * np.sqrt(blend.variances * unevenness) + abs(values - plain.values)
    halves = np.sqrt(halves**2 + (reference.record + _GRAIN**2) * share**2)
    # The cells tie some pairs, which the labelled rows' own histogram tells apart.
    labelled = steps[..., POSITIVE].sum(axis=0), rows - waiting
    if (auc := window.metrics["auc"]) is not None and abs(labelled[1].sum() / window.n - 1) < 0.01:
        values[-1] += np.nan_to_num(auc - cells.metrics(*labelled)[0][-1]) * (1 - share)
    halves[-1] += share * max(cells.tied_pairs(blend.positives, rows) - 0.02, 0) / 2
    if pool.valued < pool.n:
        values[-1], halves[-1] = math.nan, 0
    return _shown(values, halves), list(_findings(blend, paces if known else [1, 1], halves))


def _shown(values: Floats, halves: Floats) -> Estimate | None:
    found = Estimate({}, {})
    for name, value, half in zip(
        ESTIMATED, values.clip(0, 1).tolist(), halves.tolist(), strict=True
    ):
        is_given = half <= _WIDEST and not math.isnan(value)
        found.metrics[name] = value if is_given else None
        found.intervals[name] = [max(value - half, 0), min(value + half, 1)] if is_given else None
    return found if any(found.intervals.values()) else None


def _findings(blend: _Blend, paces: list[float], halves: Floats) -> list[Finding]:
    """A metric that these rows leave undefined has no half-width either."""
    found = []
    if wide := [name for name, half in zip(ESTIMATED, halves, strict=True) if not half <= _WIDEST]:
        text = f"There is no estimate of {', '.join(wide)}, as it could be off by over {_WIDEST}."
        found.append(Finding("estimate_withheld", text))
    if paces != [1, 1]:
        text = (
            f"Of the labels that were due by now, {paces[POSITIVE]:.0%} of the positive and "
            f"{paces[NEGATIVE]:.0%} of the negative have come: check their feed."
        )
        found.append(Finding("labels_off_pace", text))
    # When both classes are short of labels, it is their feed that has changed.
    if blend.refitted and max(paces) >= 1:
        text = "The labels no longer fit the scores as they did, so the estimate follows them."
        found.append(Finding("calibration_changed", text))
    return found
