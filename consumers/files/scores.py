"""Scores by class, as a table with a column for each class's code."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from streameval.values import canonical, shown

from .classes import Classes
from .fields import CLASS_PREFIX, Found, listed
from .problems import Sieve
from .rows import Floats, array, distinct, lengths, matrix, owners
from .workspace import InputError

ROUNDING = 0.01
"""How far from 1 a row's probabilities may add up to."""

_LEAVE_OUT = f"--column {CLASS_PREFIX}CLASS="


class ScoreColumns:
    """A file's columns of scores, one for each class.

    A pattern such as ``p_*`` may take in ``p_max`` or miss ``prob_owl``, so the columns' classes
    are held against those of the labels.
    """

    def __init__(self, file: str, found: Found, classes: Classes) -> None:
        self._file = file
        self._found = found
        self._classes = classes
        self._add_up = not classes.logits
        self._labels: dict[int, str] = {}
        """Each column's class as it is written, by its code."""
        labels = list(found.by_class)
        for label, code in zip(labels, classes.codes("y_score", labels)[0], strict=True):
            if np.isnan(code) or 0 < classes.fixed <= code:
                raise InputError(
                    f"{file} has a column of scores for {shown(label)}, which is not a class: "
                    f"add it to --classes, or leave it out with {_LEAVE_OUT}"
                )
            if self._labels.setdefault(int(code), label) != label:
                raise InputError(
                    f"{file} has two columns of scores for one class, {shown(label)} and "
                    f"{shown(self._labels[int(code)])}: leave one out with {_LEAVE_OUT}"
                )

    def table(self, batch: Any, sieve: Sieve) -> Floats:
        scores = array(batch["scores"].flatten(), np.nan).reshape(len(batch), len(self._labels))
        if self._add_up:
            scored = scores[sieve.kept & ~np.isnan(scores).all(axis=1)]
            self._add_up = bool((abs(np.nansum(scored, axis=1) - 1) <= ROUNDING + 1e-9).all())
        table = np.full((len(batch), max(self._labels) + 1), np.nan)
        table[:, list(self._labels)] = scores
        return table

    def check(self) -> None:
        """Once every label is read. Where probabilities add up to 1, none is missing or extra,
        and the classes are in doubt only if a column and a label both lack their match."""
        classes, matched = self._classes, self._found.matched
        real = set(range(classes.fixed)) or classes.seen["y_true"] | classes.seen["y_pred"]
        extra = {x: matched[x] for at, x in self._labels.items() if at not in real and x in matched}
        # A binary score is that of the positive class.
        needed = real - self._labels.keys() - ({0} if classes.binary else set())
        left_out = set(map(canonical, self._found.left_out))
        missing = [classes.labels[at] for at in sorted(needed)]
        missing = [label for label in missing if label not in left_out]
        if (extra and missing) or ((extra or missing) and not self._add_up):
            raise InputError(f"{self._file} has {'; it has '.join(_doubts(extra, missing))}")


def _doubts(extra: dict[str, str], missing: list[Any]) -> Iterable[str]:
    if extra:
        yield (
            f"scores in {listed([*extra.values()])} for a class that no row has: if it is one, "
            "list all with --classes, and if not, leave it out with "
            f"--column {shown(f'{CLASS_PREFIX}{min(extra)}=')}"
        )
    if missing:
        yield (
            f"no column of scores for the class {listed(missing)}: name it with "
            f"{_LEAVE_OUT}NAME, or say that there is none with {_LEAVE_OUT}"
        )


def nested_table(batch: Any, classes: Classes, sieve: Sieve) -> Floats:
    """Of rows that each hold an object of scores by class, or an array in the declared order."""
    counts, owner = lengths(batch["scores"]), owners(batch["scores"])
    scores, declared = array(batch["scores"].flatten(), np.nan), classes.declared
    is_array = lengths(batch["keys"]) != counts
    words = f"y_score is an array, which needs as many --classes; there are {len(declared)}"
    sieve.refuse(is_array & (counts != len(declared)), "bad_y_score", words)

    keys, keyed = distinct(batch["keys"].flatten())
    in_row = np.arange(len(owner)) - np.repeat(counts.cumsum() - counts, counts)
    which = np.minimum(in_row, len(declared))
    which[~is_array[owner]] = keyed + len(declared) + 1
    by_value, refusals = classes.codes("y_score", [*declared, None, *keys])
    faulty, by_row = np.isin(which, list(refusals)), np.full(len(batch), -1)
    by_row[owner[faulty]] = which[faulty]
    sieve.refuse_values(by_row, refusals)

    codes, given = by_value[which], ~np.isnan(scores)
    classless = np.bincount(owner[given & np.isnan(codes)], minlength=len(batch)) > 0
    sieve.refuse(classless, "bad_y_score", "y_score has a score of no class")
    given &= ~np.isnan(codes)
    table = matrix(len(batch), owner[given], codes[given].astype(np.int64), scores[given])
    twice = (~np.isnan(table)).sum(axis=1) < np.bincount(owner[given], minlength=len(batch))
    sieve.refuse(twice, "bad_y_score", "y_score names a class twice")
    return table
