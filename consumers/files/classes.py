"""Classes as files spell them. The engine judges each spelling once."""

import re
from collections.abc import Sequence
from itertools import count

import numpy as np

from streameval._kernels.errors import Refused, bad
from streameval._kernels.labels import Label, canonical
from streameval.monitor import Monitor

from .query import MISSING
from .rows import Floats

# Three zeros may be a thousand.
_WHOLE = re.compile(r"(0|-?[1-9]\d*)[.,](00?|0{4,})|(0)[.,]000")
_FRACTION = re.compile(r"-?(0|[1-9]\d*)(\.\d+(e[-+]?\d+)?|e-\d+)|-?nan|-?inf", re.IGNORECASE)


class Classes:
    """Without a task, any class passes, and the service is left to judge it."""

    def __init__(self, task: str | None, declared: Sequence[str] | None) -> None:
        self.declared = list(declared or ())
        self.binary = task == "binary"
        listed = declared or ((0, 1) if self.binary else ())
        self._codes = {canonical(label): code for code, label in enumerate(listed)}
        self.labels: list[Label | None] = list(self._codes)
        self.fixed = len(listed)
        """How many classes there are, if that is known beforehand."""
        self.named: set[int] = set()
        """The codes that some row has as its label or decision."""
        self._judge = task and Monitor(task, windows=["all"], classes=declared, max_ids=1)
        self._ids = count()
        self._known: dict[str, int] = {}

    def codes(self, field: str, values: Sequence[object]) -> tuple[Floats, dict[int, Refused]]:
        """The code of each value or NaN, and the refusal of each bad one by its place."""
        codes, refusals = np.full(len(values), np.nan), {}
        for at, value in enumerate(values):
            try:
                if (code := self.code(field, value)) is not None:
                    codes[at] = code
                    if field != "y_score":
                        self.named.add(code)
            except Refused as refusal:
                refusals[at] = refusal
        return codes, refusals

    def code(self, field: str, value: object) -> int | None:
        """The class's place in ``labels``, or None for no class. A bad one raises `Refused`."""
        text = "" if value is None else str(value).strip()
        if not text or text in self._known:
            return self._known.get(text)
        label: object = text
        if canonical(text) not in self._codes:
            if whole := _WHOLE.fullmatch(text):
                label = whole[1] or whole[3]
            elif _FRACTION.fullmatch(text):
                label = float(text)
            elif text.lower() in MISSING and field == "y_true" and self.fixed:
                return None
            elif text.lower() in MISSING and not self.fixed:
                raise bad(field, text, "it may be a class or the lack of one: give --classes")
        if self._judge:
            given = {label: 0.0} if field == "y_score" else label
            try:
                self._judge.observe({"id": next(self._ids), field: given}, now=0)
            except Refused as refusal:
                words = str(refusal).replace("classes=(negative, positive)", "--classes NEG,POS")
                words = words.replace("`y_score=`", "--column y_score=NAME")
                raise Refused(words, refusal.reason) from None
        if (name := canonical(label)) is None:
            raise bad(field, text, "not a class")
        if name not in self._codes:
            self._codes[name] = len(self.labels)
            self.labels.append(name)
        self._known[text] = self._codes[name]
        return self._codes[name]
