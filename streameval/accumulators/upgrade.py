"""Brings accumulators and comparisons from format version 1 to the current one."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from streameval._kernels.input.classes import Label, canonical
from streameval._kernels.state.differences import Differences
from streameval._kernels.state.regression import Total


def respellings(labels: Iterable[Any]) -> dict[Any, Label]:
    """New names for the classes that version 1 took for text, such as ``+1``, and that are now
    numbers. One that was counted apart from its number cannot be joined to it afterwards, as its
    rows were ranked against it, so it stays apart as ``'+1'``."""
    labels = list(labels)
    signed = [
        label
        for label in labels
        if isinstance(label, str)
        and label.startswith(("+", "-0"))
        and isinstance(canonical(label), int)
    ]
    taken = {canonical(label) for label in labels if label not in signed}
    names: dict[Any, Label] = {}
    for label in signed:
        number = int(label.removesuffix(".0"))
        names[label] = f"'{label}'" if number in taken else number
        taken.add(number)
    return names


def declared_again(classes: Iterable[Any] | None) -> list[Any] | None:
    """Declared classes keep their spelling, unless two have become one."""
    if classes is None:
        return None
    names = respellings(classes)
    return [names[each] if isinstance(names.get(each), str) else each for each in classes]


def from_version_1(
    body: memoryview, names: Mapping[Any, Label] | None = None, serial: int = 0
) -> bytes:
    """``names`` are the `respellings` of a monitor, which all its accumulators have to share, and
    ``serial`` is the number of its next row."""
    task, max_bins, state, *settings = msgspec.msgpack.decode(body)
    no_rows = 0, (b"", 0), (b"", 0)
    if task == "binary":
        state[3].append(b"")  # A histogram has pieces.
    elif task == "multiclass":
        if names is None:
            names = respellings(settings[0] or [each[0] for each in state[1]])
        for each in state[1]:
            each[0] = names.get(each[0], each[0])
            each[4].append(b"")
        state += [False, no_rows]  # It has all its histograms, and no `top_k`.
    if task == "regression":
        state = [state[0], (no_rows, no_rows, 0, [(b"", 0)] * len(Total)), [], state[1:], serial]
    else:
        settings = [*settings[:-1], declared_again(settings[-1]), False]  # the last is `logits`
    return msgspec.msgpack.encode([task, max_bins, state, *settings])


def comparison_from_version_1(old: Mapping[str, Any], task: str) -> dict[str, Any]:
    """It has no blocks, so its sums become loose ones. It has no log loss, and for regression only
    whose error was smaller, so those begin with the next row."""
    rows, improper, blocks = old["_rows"], old["_improper"], Differences().dump()[2]

    def loose(sums: Mapping[str, float], count: int) -> Any:
        weight, spread = old["_weight"] * (count / (rows or 1)), math.sqrt(sums["variation"])
        return [0, count], [old["_heaviest"], weight, sums["total"], spread, 0, 0], blocks

    kept = [loose(old["_by_outcome"], rows), loose(old["_by_brier"], rows - improper)]
    empty = Differences().dump()
    return {
        "counts": [improper, rows, old["_late"], old["_waiting"], 0],
        "last_label": None,
        "differences": [empty, empty] if task == "regression" else [*kept, empty],
    }
