"""Scores by class, as a table with a column for each class's code."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from streameval.values import canonical, shown

from .arrays import Floats, Mask
from .classes import Classes
from .fields import CLASS_PREFIX, Found, listed
from .nesting import Nested
from .problems import Sieve
from .spelling import numbers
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

    def table(self, columns: list[Floats], sieve: Sieve) -> Floats:
        table = np.full((max(self._labels) + 1, len(sieve.kept)), np.nan)
        table[list(self._labels)] = columns
        if self._add_up:
            totals = np.nansum(table, axis=0)[sieve.kept & ~np.isnan(table).all(axis=0)]
            self._add_up = bool((abs(totals - 1) <= ROUNDING + 1e-9).all())
        return table.T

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


def nested_table(parts: Nested, count: int, classes: Classes, sieve: Sieve) -> tuple[Floats, Mask]:
    """Of rows that each hold an object of scores by class, or an array in the declared order.
    Also gives the rows with a score that cannot be read."""
    declared, is_array = classes.declared, np.broadcast_to(parts.lengths, count) > 0
    words = f"y_score is an array, which needs as many --classes; there are {len(declared)}"
    sieve.refuse(is_array & (parts.lengths != len(declared)), "bad_y_score", words)
    keyed: dict[Any, str] = {key: key[0] for key in parts.members if not key[1]}
    keyed |= enumerate(declared) if is_array.any() else ()
    codes, refusals = classes.codes("y_score", list(keyed.values()))
    table = np.full((int(np.nanmax(codes, initial=0)) + 1, count), np.nan)
    unread = np.isin(np.arange(count), parts.others) & ~is_array
    twice = np.isin(np.arange(count), parts.repeating)
    for at, (key, code) in enumerate(zip(keyed, codes, strict=True)):
        scored = ~np.isnan(scores := numbers(parts.get(key)))
        if np.isnan(code):
            sieve.refuse(
                scored, "bad_y_score", str(refusals.get(at, "y_score has a score of no class"))
            )
            continue
        twice |= scored & ~np.isnan(table[int(code)])
        np.copyto(table[int(code)], scores, where=scored)
    sieve.refuse(twice, "bad_y_score", "y_score names a class twice")
    return table.T, unread | (abs(table) > 1e100).any(axis=0)
