"""Checks the settings of an accumulator."""

import numpy as np

from streameval._kernels.input.classes import Label, canonical
from streameval._kernels.input.errors import shown


def check_logits(logits: object) -> bool:
    if not isinstance(logits, bool | np.bool_):
        raise ValueError(f"logits is {shown(logits)}: expected True or False")
    return bool(logits)


def check_ignore(ignore: object) -> Label | None:
    if (label := canonical(ignore)) is None and ignore is not None:
        raise ValueError(f"ignore is {shown(ignore)}: expected one label, such as -100")
    return label


def check_top_k(top_k: object, most: int) -> int:
    """0 for None."""
    if top_k is None:
        return 0
    if isinstance(top_k, bool) or not isinstance(top_k, int | np.integer) or not 0 < top_k <= most:
        raise ValueError(f"top_k is {shown(top_k)}: expected a count from 1 to {most:,}")
    return int(top_k)
