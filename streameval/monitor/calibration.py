"""What a binary model's settled rows say of its scores: how often each is positive, and how long
its label takes. Rows are in tables with a line for each cell of scores and each decision, and the
columns `NEGATIVE`, `POSITIVE` and `UNLABELLED`."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from streameval._kernels.windows.predictions import (
    DELAY_EDGES,
    DELAY_GROUPS,
    Predictions,
    groups_of,
    tables,
)

Floats = NDArray[np.float64]

NEGATIVE, POSITIVE, UNLABELLED = range(3)
_PRIOR_ROWS = 20


class Cells:
    """The cells that some predictions have between them, in order of score and then decision."""

    def __init__(self, pool: Predictions) -> None:
        table, self._starts = pool.table(), pool.starts()
        weights = table[:, 2:].reshape(-1, 3).sum(axis=1)
        self._used = np.flatnonzero(weights > 0)
        self._unit = weights.sum() / table[:, 0].sum() or 1.0
        self.decisions: Floats = (self._used % 2).astype(float)
        self.scores: Floats = table[self._used // 2, 1]
        self.are_exact = not pool.shift
        self.delay_groups = groups_of(self.scores)
        self._ranks = self._used // 2

    def of(self, parts: Sequence[Predictions]) -> Floats:
        """A table for each part, in which the mean weight is about 1."""
        found = tables(list(parts), self._starts, 8)[..., 2:].reshape(len(parts), -1, 3)
        return np.asarray(np.maximum(found[:, self._used], 0) / self._unit)

    def metrics(self, positives: Floats, rows: Floats) -> tuple[Floats, Floats]:
        """Those `ESTIMATED`, for so many positives among each cell's rows, and their slopes."""
        decided, by_score = self.decisions, np.bincount(self._ranks, rows)
        ranks = (by_score.cumsum() - by_score / 2)[self._ranks]
        total, actual, called = rows.sum(), positives.sum(), rows @ decided
        hits, others = positives @ decided, total - actual
        with np.errstate(all="ignore"):
            recall, f1 = hits / actual, 2 * hits / (called + actual)
            auc = (positives @ ranks - actual * actual / 2) / (actual * others)
            values = (others - called + 2 * hits) / total, hits / called, recall, f1, auc
            slopes = (
                (2 * decided - 1) / total,
                decided / called,
                (decided - recall) / actual,
                (2 * decided - f1) / (called + actual),
                (ranks - actual - auc * (others - actual)) / (actual * others),
            )
        return np.array(values), np.array(slopes)

    def tied_pairs(self, positives: Floats, rows: Floats) -> float:
        """The share of the pairs of a positive and a negative that only the cells make ties of."""
        ours, theirs = (np.bincount(self._ranks, each) for each in (positives, rows - positives))
        return 0.0 if self.are_exact else float(ours @ theirs / (ours.sum() * theirs.sum() or 1))

    def groups(self, rows: Floats, count: int = 8) -> NDArray[np.intp]:
        """Quantiles of those rows, so many on each side of the decision."""
        groups = np.zeros(len(rows), np.intp)
        for side in (0, 1):
            own = rows[at := self.decisions == side]
            shares = (own.cumsum() - own / 2) / (own.sum() or 1)
            groups[at] = side * count + np.minimum(count * shares, count - 1)
        return groups


class Calibration:
    """The chance of a positive in each cell, fitted to rise with the score."""

    def __init__(self, table: Floats) -> None:
        self.labelled = rows = table[:, NEGATIVE] + table[:, POSITIVE]
        known, cells = np.flatnonzero(rows > 0), np.arange(len(rows))
        positives = table[known, POSITIVE]
        blocks = _pooled_violators(positives.tolist(), rows[known].tolist())
        fit = np.bincount(blocks, positives) / np.bincount(blocks, rows[known])
        self.chances: Floats = np.clip(np.interp(cells, known, fit[blocks]), 1e-4, 1 - 1e-4)
        self._blocks = blocks[np.minimum(known.searchsorted(cells), len(known) - 1)]
        sizes = np.bincount(blocks, rows[known]) + 1
        shares = (np.bincount(blocks, positives) + 0.5) / sizes
        self._variances = shares * (1 - shares) / sizes

    def variance(self, slopes: Floats) -> Floats:
        """That which the fit's own error gives to metrics with these slopes in the chances."""
        size = len(self._variances)
        return np.array([np.bincount(self._blocks, x, size) ** 2 @ self._variances for x in slopes])


def _pooled_violators(positives: list[float], rows: list[float]) -> NDArray[np.intp]:
    """Each cell's block in the isotonic fit. Importing scipy's would hold a service up too long."""
    blocks: list[tuple[float, float, int]] = []
    for hits, size in zip(positives, rows, strict=True):
        cells = 1
        while blocks and blocks[-1][0] * size >= hits * blocks[-1][1]:
            last = blocks.pop()
            hits, size, cells = hits + last[0], size + last[1], cells + last[2]
        blocks.append((hits, size, cells))
    return np.repeat(np.arange(len(blocks)), [cells for *_, cells in blocks])


def survival(
    delays: NDArray[np.float32], settled: Floats, groups: NDArray[np.intp], ages: Floats
) -> Floats:
    """For each class, step and group, the chance that a row has no label yet. ``ages`` has a few
    for each step. A group of scores with few labels takes its class's curve."""
    curves = delays.cumsum(axis=2, dtype=float)
    overall = curves.sum(axis=1, keepdims=True)
    unit = overall[..., -1].sum() / settled[:, :UNLABELLED].sum()
    curves += _PRIOR_ROWS * unit * overall / np.maximum(overall[..., -1:], 1e-300)
    curves = np.dstack([curves[..., :1] * 0, curves / np.maximum(curves[..., -1:], 1e-300)])
    places = np.interp(ages, np.r_[0, DELAY_EDGES], np.arange(curves.shape[2]))
    below = np.minimum(places.astype(int), len(DELAY_EDGES) - 1)
    come = curves[..., below] + (places - below) * np.diff(curves)[..., below]
    rows, never = (
        np.bincount(groups, x, DELAY_GROUPS) for x in (settled.sum(axis=1), settled[:, UNLABELLED])
    )
    ever = 1 - (never + _PRIOR_ROWS * never.sum() / rows.sum()) / (rows + _PRIOR_ROWS)
    return np.asarray(1 - (come.mean(axis=3) * ever[:, None]).transpose(0, 2, 1))
