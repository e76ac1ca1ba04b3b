"""How the predictions that wait for their labels are pickled. A copy holds no features."""

import copyreg
from collections import namedtuple
from typing import Any

from streameval.river._kernels.pending import Calls

_STORED = (
    *("limit", "rows", "forgotten", "usual_backlog", "serial", "upgraded"),
    *("calls", "serials", "key", "predictions"),
)

Prediction = namedtuple("Prediction", ["y_pred", "y_score"])
"""Format 1 names this class."""


class Pending(Calls):
    def __reduce__(self) -> tuple[Any, ...]:
        state = {name: getattr(self, name) for name in _STORED}
        return copyreg.__newobj__, (type(self),), state  # type: ignore[attr-defined]

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "upgraded" not in state:
            state = {name.removeprefix("_"): value for name, value in state.items()}
            state |= {"upgraded": state["serial"], "calls": dict(state["calls"])}
        for name in _STORED:
            setattr(self, name, state.get(name))
