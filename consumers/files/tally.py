"""Each model's accumulators: for the whole log, for each segment and for each period."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from streameval._kernels.windows.sets import OTHER
from streameval.accumulators import Accumulator
from streameval.monitor import WindowSpec

from .log import MOST_NAMES, Log
from .rows import Indices, Rows, distinct
from .workspace import InputError

MOST_PERIODS = 10_000
PERIOD_BINS = 1024
"""Coarser than the whole log's histogram, since there may be thousands."""


@dataclass
class Part:
    """Some of a model's predictions: the scored ones, and a count of those with no label."""

    rows: Accumulator
    pending: int = 0


@dataclass
class Model:
    whole: Part
    segments: dict[int, dict[int, Part]] = field(default_factory=lambda: defaultdict(dict))
    periods: dict[int, Part] = field(default_factory=dict)
    untimed: int = 0
    """Predictions that are in no period for want of a time."""


class Key(NamedTuple):
    stream: int
    model: int


class Tally:
    def __init__(
        self, log: Log, pattern: Accumulator, every: WindowSpec | None, max_segments: int
    ) -> None:
        self.models: dict[Key, Model] = {}
        self.values: dict[tuple[int, int], dict[str, int]] = defaultdict(dict)
        """By stream and tag, the number of each segment."""
        self.latest = -np.inf
        self._log = log
        self._pattern = pattern
        self._every = every
        self._max_segments = max_segments
        self._periods = 0

    def add(self, batch: Rows) -> None:
        """Takes predictions, each with its final label or none."""
        if "ts" in batch.numbers:
            self.latest = float(np.fmax.reduce(batch.numbers["ts"], initial=self.latest))
        tags = range(len(self._log.inputs.segments))
        batch.texts.pop("id", None)
        for stream, rows in batch.grouped(batch.codes["stream"]):
            for tag in tags:
                rows.codes[f"tag{tag}"] = self._segments(stream, tag, rows.texts[f"tag{tag}"])
            for code, own in rows.without_texts().grouped(rows.codes["model"]):
                key = Key(stream, code)
                if key not in self.models:
                    if len(self.models) == MOST_NAMES:
                        raise InputError(f"the streams have over {MOST_NAMES:,} models in all")
                    self.models[key] = Model(Part(self._pattern._blank()))
                model = self.models[key]
                if self._every:
                    self._add_periods(model, own, self._every)
                self._count(model.whole, own)
                for tag in tags:
                    tagged = own.where(own.codes[f"tag{tag}"] >= 0)
                    self._spread(model.segments[tag], tagged, tagged.codes[f"tag{tag}"], 0)

    def _segments(self, stream: int, tag: int, column: Any) -> Indices:
        known = self.values[stream, tag]
        values, which = distinct(column)
        codes = []
        for value in values[:-1]:
            if value not in known and len(known) - (OTHER in known) >= self._max_segments:
                value = OTHER
            codes.append(known.setdefault(value, len(known)))
        return np.array([*codes, -1])[which]

    def _add_periods(self, model: Model, rows: Rows, every: WindowSpec) -> None:
        if every.kind == "count":
            rows = rows.where(rows.has("y_true"))
            periods = (model.whole.rows.n + np.arange(len(rows))) // int(every.size)
        else:
            model.untimed += int((~rows.has("ts")).sum())
            rows = rows.where(rows.has("ts"))
            periods = (rows.numbers["ts"] // every.size).astype(np.int64)
        self._periods += len(set(np.unique(periods).tolist()) - model.periods.keys())
        if self._periods > MOST_PERIODS:
            raise InputError(
                f"--every {every.name} makes over {MOST_PERIODS:,} periods: choose a longer one"
            )
        self._spread(model.periods, rows, periods, PERIOD_BINS)

    def _spread(self, parts: dict[int, Part], rows: Rows, keys: Indices, bins: int) -> None:
        for key, own in rows.grouped(keys):
            if key not in parts:
                parts[key] = Part(self._pattern._blank()._spawn(bins))
            self._count(parts[key], own)

    def _count(self, part: Part, rows: Rows) -> None:
        scored = rows.where(rows.has("y_true"))
        part.pending += len(rows) - len(scored)
        # One call takes rows that have the same fields.
        kinds = scored.has("y_pred") + 2 * (scored.has("y_score") | scored.has("by_class"))
        for kind, alike in scored.grouped(kinds):
            numbers, labels = alike.numbers, self._log.classes.labels
            y_score = numbers.get("y_score") if kind & 2 else None
            if kind & 2 and alike.by_class is not None:
                y_score = alike.scores_by_class(labels)
            part.rows.update_many(
                self._decoded(numbers["y_true"], labels),
                self._decoded(numbers["y_pred"], labels) if kind & 1 else None,
                np.nan_to_num(numbers["weight"], nan=1.0) if "weight" in numbers else 1.0,
                y_score=y_score,
            )

    def _decoded(self, codes: Any, labels: Sequence[Any]) -> Any:
        if list(labels) == list(range(len(labels))):
            return codes
        return np.array(labels, object)[codes.astype(np.int64)]
