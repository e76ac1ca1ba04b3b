"""Requirements such as ``auc>=0.9``, for use as a release gate."""

import math
import operator
import re
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from streameval.accumulators import METRICS, TRAITS

from ..views.text import error_of
from .options import UsageError

_OPERATORS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_OF_SCORES = {name for name, metric in TRAITS.items() if metric.source != "counts"}
_DOUBTS = {
    "rows_without_scores": "some rows have no score",
    "score_of_predicted_class": "the scores look like those of the predicted class",
}
"""The findings under which no metric of scores can be trusted."""


class Requirement(NamedTuple):
    metric: str
    sign: str
    limit: float

    @classmethod
    def parse(cls, text: str, task: str) -> Self:
        match = re.fullmatch(
            r"\s*(\w+)\s*([<>]=?)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*", text
        )
        if not match or not math.isfinite(float(match[3])):
            raise UsageError(f"--require is {text!r}: expected the like of 'auc>=0.9', in quotes")
        names = ["n", *(metric.name for metric in METRICS[task])]
        if match[1] not in names:
            raise UsageError(f"--require names {match[1]!r}: expected one of {' '.join(names)}")
        return cls(match[1], match[2], float(match[3]))

    def __str__(self) -> str:
        return f"{self.metric}{self.sign}{self.limit:.15g}"

    def judge(self, window: Mapping[str, Any]) -> tuple[bool, str]:
        """Whether the window meets it over all of any bound, and the value in words."""
        value = window["n"] if self.metric == "n" else window["metrics"][self.metric]
        if value is None:
            return False, "undefined"
        for finding in window["findings"] if self.metric in _OF_SCORES else ():
            if doubt := _DOUBTS.get(finding["code"]):
                return False, f"{value:.9g}, but {doubt}"
        error = error_of(window["metrics"], self.metric)
        ends = [_OPERATORS[self.sign](value + side * error, self.limit) for side in (-1, 1)]
        return all(ends), f"{value:.9g}" + (f" ± {error:.2g}" if ends[0] != ends[1] else "")
