"""Times the signs of the demo's fault, in the order that they show."""

from ..views.received import Message

_CLEAR = 0.05
"""A change by this share of a metric's value."""


class Signs:
    def __init__(self, before: Message, metric: str) -> None:
        self._before, self._metric = before, metric
        self._seconds: dict[str, float] = {}

    def note(self, snapshot: Message) -> None:
        if snapshot["model"] != self._before["model"]:
            return
        metric, windows = self._metric, snapshot["windows"]
        usual, drift = self._before["windows"]["all"]["metrics"][metric], windows["2s"]["drift"]

        def has_moved(figures: Message | None) -> bool:
            value = figures and figures["metrics"][metric]
            return value is not None and abs(value / usual - 1) > _CLEAR + (metric == "mae")

        signs = {
            "drift was flagged": drift and drift["value"] > drift["limit"],
            f"the estimate of {metric} fell": has_moved(windows["2s"].get("estimate")),
            "the settled window moved": has_moved(windows["2s:settled"]),
        }
        for sign in filter(signs.__getitem__, signs):
            self._seconds.setdefault(sign, snapshot["time"] - self._before["time"])

    def story(self) -> str:
        told = ", ".join(f"{sign} after {seconds:.1f} s" for sign, seconds in self._seconds.items())
        return told and f"For the whole model, {told}."
