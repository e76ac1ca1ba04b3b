"""A retired model has no snapshots, and is still counted, so late labels revise its periods."""

from streameval._kernels.input.errors import bad
from streameval._kernels.join import sweeps
from streameval._kernels.join.join import Join
from streameval.monitor.periods import DAYS_KEPT
from streameval.monitor.windows import Windows
from streameval.windows.calendar import DAY

MOST_RETIRED = 500
"""With the most that `max_models` can be, their numbers still fit 16 bits."""


def retire(windows: Windows, join: Join, model: str) -> None:
    if model not in windows.models:
        raise bad("model", model, "there is no such model to retire")
    windows.retired.setdefault(model, join.now)
    if len(windows.retired) > MOST_RETIRED:
        # Several at once, as it takes a pass over every id.
        _drop(windows, join, list(windows.retired)[: -MOST_RETIRED * 9 // 10])


def tidy(windows: Windows, join: Join) -> None:
    """Time windows drain by themselves. Count windows go after a day, and the rest with the last
    period."""
    ages = {model: join.now - since for model, since in windows.retired.items()}
    for model in (model for model, age in ages.items() if age > DAY):
        windows.empty_count_windows(windows.models[model])
    _drop(windows, join, [model for model, age in ages.items() if age > DAYS_KEPT + DAY])


def _drop(windows: Windows, join: Join, models: list[str]) -> None:
    """The champion stays, as the others' comparisons hold its rows."""
    pairing = join.pairing
    if models := [model for model in models if not pairing or model != pairing.champion]:
        sweeps.drop_models(join, [windows.models[model] for model in models])
    for model in models:
        if pairing:
            pairing.comparisons.pop(windows.models[model], None)
        windows.drop_model(model)
