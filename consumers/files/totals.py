"""A spreadsheet's closing row of totals, which a regression would take for one more row."""

import math

import numpy as np

from .rows import Rows

FEWEST_TERMS = 5
"""With fewer values than this that are not 0, one may well be the sum of the rest by chance."""
ROUNDING = 1e-4


class Totals:
    """Follows one file's labels and predictions."""

    def __init__(self) -> None:
        self._sums: dict[str, float] = {}
        self._last: dict[str, float] = {}
        self._terms = self._place = 0

    def add(self, rows: Rows) -> None:
        if len(rows):
            self._place = int(rows.codes["place"][-1])
            columns = {n: x for n, x in rows.numbers.items() if n in ("y_true", "y_pred")}
            self._terms += min(int((abs(x) > 0).sum()) for x in columns.values())
            for name, values in columns.items():
                self._sums[name] = self._sums.get(name, 0.0) + np.nansum(values)
                self._last[name] = values[-1]

    def doubt(self) -> tuple[int, str] | None:
        """The last row's place and what is amiss, if it holds the sums of the others."""
        if self._terms < FEWEST_TERMS or not all(
            last and math.isclose(last, self._sums[name] - last, rel_tol=ROUNDING)
            for name, last in self._last.items()
        ):
            return None
        return self._place, (
            "it holds the sums of the rows above: delete it if it is a row of totals, "
            "and otherwise move it up"
        )
