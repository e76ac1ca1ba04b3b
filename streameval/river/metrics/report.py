"""Precision, recall and F1 of each class, as a table."""

from typing import Any, NoReturn

from river.utils.pretty import print_table

from streameval.river.metrics import decisions
from streameval.river.metrics.matrix import MultiClassMetric, in_order, shown_weight

_RATES = ("Precision", "Recall", "F1")
_AVERAGES = ("Macro", "Micro", "Weighted")


class ClassificationReport(MultiClassMetric):
    """Print it to see the table. Percentages have ``decimals`` places."""

    def __init__(self, decimals: int = 2, cm: Any = None) -> None:
        super().__init__(cm)
        self.decimals = decimals

    def get(self) -> NoReturn:
        raise NotImplementedError("a report is not one number")

    def _percent(self, name: str, **options: Any) -> str:
        return f"{getattr(decisions, name)(self.cm, **options).get():.{self.decimals}%}"

    def __repr__(self) -> str:
        gap = [""] * 5
        lines = [gap]
        for label in in_order(self._matrix.real_labels()):
            rates = [self._percent(rate, pos_val=label) for rate in _RATES]
            lines.append([str(label), *rates, shown_weight(float(self.cm.support(label)))])
        lines.append(gap)
        lines += [
            [kind, *(self._percent(kind + rate) for rate in _RATES), ""] for kind in _AVERAGES
        ]
        columns = [list(column) for column in zip(*lines, strict=True)]
        table = print_table(["", *_RATES, "Support"], columns)
        footer = f"{self._percent('Accuracy')} accuracy"
        return f"{table}\n\n{footer:^{table.index(chr(10))}}"
