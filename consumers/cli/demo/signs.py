"""Times the signs of the demo's fault, in the order that they show."""

from ..views.received import Message

_CLEAR = {"accuracy": 0.05, "mae": 0.5}
"""The share of its value by which a metric has to change."""


class Signs:
    def __init__(self, before: Message) -> None:
        self._before = before
        self._metric = "mae" if before["task"] == "regression" else "accuracy"
        self._seconds: dict[str, float] = {}

    def note(self, snapshot: Message) -> None:
        if snapshot["model"] != self._before["model"]:
            return
        metric, windows = self._metric, snapshot["windows"]
        usual, drift = self._before["windows"]["all"]["metrics"][metric], windows["2s"]["drift"]

        def has_moved(figures: Message | None) -> bool:
            value = figures and figures["metrics"][metric]
            return value is not None and abs(value / usual - 1) > _CLEAR[metric]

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
