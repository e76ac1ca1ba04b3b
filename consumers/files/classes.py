"""Classes as files spell them. The engine judges each spelling once."""

import re
from collections.abc import Sequence
from itertools import count

import numpy as np

from streameval.monitor import Monitor, lookalikes
from streameval.values import Label, Refused, bad, canonical

from .arrays import Floats
from .spelling import MISSING
from .workspace import InputError

ONE_HOT = "an array, such as a one-hot label, is no class: write the class's name or index"

# Three zeros may be a thousand.
_WHOLE = re.compile(r"\+?(-?[1-9]\d*)[.,](00?|0{4,})|[-+]?(0)[.,]0+")
_FRACTION = re.compile(r"[-+]?(0|[1-9]\d*)(\.\d+(e[-+]?\d+)?|e-\d+)|[-+]?(nan|inf)", re.IGNORECASE)
_MINUS = re.compile(r"−(?=\d[\d.,]*$)")
_ITEM = r"(?:[-+]?[\d.][-+\d.e]*+|true|false)"
_ARRAY = re.compile(rf"[\[(]++\s*+{_ITEM}(?:[\s,;]++{_ITEM})++[\s\])]+", re.IGNORECASE)
_ARRAY_OF_ONE = re.compile(rf"""\[\[? *(?:({_ITEM})|'([^']*)'|"([^"]*)") *\]?\]""", re.IGNORECASE)


class Classes:
    """Without a task, any class passes, and the service is left to judge it."""

    def __init__(
        self,
        task: str | None,
        declared: Sequence[str] | None,
        logits: bool,
        ignore: str | None = None,
    ) -> None:
        self.declared = list(declared or ())
        self.binary = task == "binary"
        self.logits = logits
        listed = declared or ((0, 1) if self.binary else ())
        self._codes = {canonical(label): code for code, label in enumerate(listed)}
        self.labels: list[Label | None] = list(self._codes)
        self.fixed = len(listed)
        """How many classes there are, if that is known beforehand."""
        self._ignore = canonical(ignore)
        self.seen: dict[str, set[int]] = {"y_true": set(), "y_pred": set(), "y_score": set()}
        """The codes that have come in each field."""
        self._judge = task and Monitor(
            task, windows=["all"], classes=declared, ignore=ignore, max_ids=1
        )
        self._ids = count()
        self._known: dict[str, int] = {}

    def codes(self, field: str, values: Sequence[object]) -> tuple[Floats, dict[int, Refused]]:
        """The code of each value or NaN, and the refusal of each bad one by its place."""
        codes, refusals = np.full(len(values), np.nan), {}
        for at, value in enumerate(values):
            try:
                if (code := self._code(field, value)) is not None:
                    codes[at] = code
                    if field != "y_true" or self.labels[code] != self._ignore:
                        self.seen[field].add(code)
            except Refused as refusal:
                refusals[at] = refusal
        return codes, refusals

    def check(self) -> None:
        """Once every row is read. ``a`` and ``A`` are two classes if they are declared, if a model
        scores both, or if both come as labels and as decisions."""
        if self.fixed or not self.seen["y_true"]:
            return
        both = self.seen["y_true"] & self.seen["y_pred"]
        for pair in lookalikes(label for label in self.labels if isinstance(label, str)):
            codes = {self._codes[label] for label in pair}
            if not (codes <= self.seen["y_score"] or codes <= both):
                raise InputError(
                    "{!a} and {!a} may be one class or two: ".format(*pair)
                    + "spell them alike, or list every class with --classes"
                )

    def _code(self, field: str, value: object) -> int | None:
        """The class's place in ``labels``, or None for no class. A bad one raises `Refused`."""
        text = "" if value is None else str(value).strip()
        if not text or text in self._known:
            return self._known.get(text)
        label: object = text
        if canonical(text) not in self._codes and canonical(text) != self._ignore:
            label = _meant(text)
            if text.lower() in MISSING and field == "y_true" and self.fixed:
                return None
            if text.lower() in MISSING and not self.fixed:
                raise bad(field, text, "it may be a class or the lack of one: give --classes")
            if self.fixed and is_array(text):
                raise bad(field, text, ONE_HOT)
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


def _meant(text: str) -> str | float:
    """A class without the spellings that files add."""
    if alone := _ARRAY_OF_ONE.fullmatch(text):
        # numpy writes 1.0 as 1. there.
        text = (alone[1] or "").removesuffix(".") or alone[2] or alone[3] or text
    if _MINUS.match(text):
        text = text.replace("−", "-")
    if whole := _WHOLE.fullmatch(text):
        return whole[1] or whole[3]
    return float(text) if _FRACTION.fullmatch(text) else text


def is_array(label: object) -> bool:
    """Whether it is several numbers in brackets."""
    return bool(_ARRAY.fullmatch(str(label)))
