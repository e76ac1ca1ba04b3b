"""Whether each model predicts any class that the labels have.

Where none is shared, the two are most likely written in different ways, such as names against
indices, and an accuracy of 0 would say nothing of the model.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from streameval.values import shown

from .classes import ONE_HOT, Classes, is_array
from .rows import Rows
from .workspace import InputError

FEWEST_ROWS = 10
"""With fewer, a model may well have been wrong every time."""


class Overlap:
    def __init__(self, classes: Classes, task: str | None) -> None:
        self._classes = classes
        self._task = task
        self._codes: dict[tuple[int, int, str], set[int]] = defaultdict(set)
        """By stream, model and field. A stream's labels are under the model 0."""
        self._counts: Counter[tuple[int, int, str]] = Counter()

    def add(self, rows: Rows) -> None:
        if self._classes.fixed or self._task == "regression":
            return
        for (stream, model), own in rows.without_texts().by_stream_and_model():
            for name, whose in (("y_true", 0), ("y_pred", model)):
                if (given := own.has(name)).any():
                    counts = np.bincount(own.numbers[name][given].astype(int))
                    self._codes[stream, whose, name].update(np.flatnonzero(counts).tolist())
                    self._counts[stream, whose, name] += int(given.sum())
            if own.by_class is not None and (scored := ~np.isnan(own.by_class)).any():
                key = stream, model, "y_score"
                self._codes[key].update(np.flatnonzero(scored.any(axis=0)).tolist())
                self._counts[key] += int(scored.any(axis=1).sum())

    def check(self, names: Mapping[str, Sequence[str]]) -> None:
        """Once every row is read. ``names`` has those of the streams and the models."""
        for (stream, model, field), codes in self._codes.items():
            labels = stream, 0, "y_true"
            if labels not in self._codes or codes & self._codes[labels]:
                continue
            true, said = (
                [self._classes.labels[at] for at in sorted(each)]
                for each in (self._codes[labels], codes)
            )
            rows = min(self._counts[labels], self._counts[stream, model, field])
            arrays = any(map(is_array, true + said))
            unlike = {type(label) for label in true}.isdisjoint(map(type, said))
            # Without a task, whole numbers may be a regression's, which need never be equal.
            if arrays or unlike or (rows >= FEWEST_ROWS and self._task):
                whose = f" of the model {shown(names['model'][model])}" * bool(model)
                fix = "write them alike, or list every class with --classes if that is right"
                raise InputError(
                    f"labels and predictions share no class: y_true has {_some(true)}, and "
                    f"{field}{whose} has {_some(said)}; {ONE_HOT if arrays else fix}"
                )


def _some(labels: Sequence[object]) -> str:
    return ", ".join(map(shown, labels[:3])) + ", …" * (len(labels) > 3)
