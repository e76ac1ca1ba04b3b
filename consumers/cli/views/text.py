"""Numbers and series as short text."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import pairwise

from streameval.accumulators import TRAITS

# No full block, which would run into the line above.
BARS = "▁▂▃▄▅▆▇"
UNDEFINED = "–"

# A sparkline spans at least this share of its values' size, so that noise does not look like news.
LEAST_SPAN = 0.1

# From here up, a bound reaches its metric's second decimal.
NOTABLE_ERROR = 0.005


def number(value: float | None) -> str:
    """A value in at most ten characters, with two significant digits or more."""
    if value is None:
        return UNDEFINED
    size = abs(value)
    if size >= 1e6 or 0 < size < 0.001:
        return f"{value:.2e}"
    if size >= 1000:
        return f"{value:.0f}"
    return f"{value:.2f}" if size >= 10 else f"{value:.4f}"


def error_of(metrics: Mapping[str, float | None], name: str) -> float:
    """How far the exact value may lie from a metric that has a bound, and otherwise 0."""
    return (name in TRAITS and metrics.get(TRAITS[name].bound or "")) or 0.0


def reading(metrics: Mapping[str, float | None], name: str) -> str:
    """One metric of a window. It never appears without its bound where that matters."""
    value, error = metrics.get(name), error_of(metrics, name)
    if value is not None and error >= NOTABLE_ERROR:
        return f"{value:.2f}±{math.ceil(error * 100) / 100:.2f}"
    return number(value)


def span(interval: Sequence[float] | None) -> str:
    """An interval, with as many digits as tell its ends apart and three at least."""
    if interval is None:
        return ""
    low, high = interval
    digits = next((d for d in range(3, 7) if f"{low:.{d}g}" != f"{high:.{d}g}"), 3)
    return " to ".join(f"{end:#.{digits}g}".removesuffix(".") for end in interval)


def natural(name: str) -> str:
    """A key that sorts v2 before v10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)


def sparklines(series: Sequence[Sequence[float]], width: int) -> list[str]:
    """Draw each series in ``width`` characters, all on one scale, with a gap for NaN."""
    points = [_thin(values, width) for values in series]
    known = [value for values in points for value in values if not math.isnan(value)]
    low, high = min(known, default=0.0), max(known, default=0.0)
    # In units of the largest value, so that no difference overflows.
    unit = max(abs(low), abs(high)) or 1.0
    extent = max(high / unit - low / unit, LEAST_SPAN)
    middle = (low / unit + high / unit) / 2

    def bar(value: float) -> str:
        if math.isnan(value):
            return " "
        return BARS[min(int(((value / unit - middle) / extent + 0.5) * len(BARS)), len(BARS) - 1)]

    return ["".join(map(bar, values)).ljust(width) for values in points]


def _thin(values: Sequence[float], count: int) -> Sequence[float]:
    """Average neighbours until at most ``count`` values are left."""
    if len(values) <= count:
        return values
    edges = (len(values) * i // count for i in range(count + 1))
    parts = ([v for v in values[a:b] if not math.isnan(v)] for a, b in pairwise(edges))
    return [sum(v / len(part) for v in part) if part else math.nan for part in parts]
