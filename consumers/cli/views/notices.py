"""Alerts, verdicts and findings, each in words."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from streameval.monitor import elapsed

from ...reporting import counted, printable
from .received import Message, Model
from .text import number, span

_STATES = {"firing": "bold red", "no_data": "yellow", "ok": "green"}
_VERDICTS = {"better": "green", "worse": "yellow", "mixed": "yellow", "undecided": "dim"}


class Notice(NamedTuple):
    gist: tuple[str, ...]
    """What it says, without the numbers that change with every snapshot."""
    text: str
    style: str


def alerts(model: Model, state: str | None = None) -> Iterator[Notice]:
    for alert in model.latest.get("alerts", ()):
        if state in (None, alert["state"]):
            name = " ".join([alert["name"], *map("=".join, (alert["segment"] or {}).items())])
            text = printable(f"{name}: {_evidence(alert)}")
            yield Notice((name, alert["state"]), text, _STATES[alert["state"]])


def _evidence(alert: Message) -> str:
    rule = alert["rule"]
    if "silent" in rule:
        return f"no {rule['silent']} for {elapsed(alert['value'])}"
    if rule["metric"] == "drift":
        return f"drift {number(alert['value'])}"
    limits = " or ".join(f"{side} {rule[side]:g}" for side in ("below", "above") if side in rule)
    interval = f" ({span(alert['interval'])})" if alert["interval"] else ""
    name = "estimated " * rule.get("estimate", False) + rule["metric"]
    stale = ", and its data has stopped" * alert.get("stale", False)
    return f"{name} {number(alert['value'])}{interval}, fires {limits}{stale}"


def alert_counts(models: Sequence[Model]) -> Iterator[tuple[str, str]]:
    """How many alerts are in each state, and that state's style."""
    counts = Counter(alert["state"] for model in models for alert in model.latest.get("alerts", ()))
    for state, style in _STATES.items():
        if counts[state]:
            yield f"{counts[state]:,} {state}", style


def verdicts(model: Model) -> Iterator[Notice]:
    if comparison := model.latest.get("comparison"):
        verdict, champion = comparison["verdict"], comparison["champion"]
        text = f"{verdict} {'than' if verdict in ('better', 'worse') else 'against'} {champion}"
        if verdict == "mixed":
            text += f": {comparison['reason']}"
        elif comparison["interval"]:
            text += f": Δ {comparison['loss']} {span(comparison['interval'])}"
        text = printable(text if verdict == "mixed" else f"{text}, n={comparison['n']:,}")
        yield Notice((verdict, champion), text, _VERDICTS[verdict])


def outlooks(model: Model) -> Iterator[Notice]:
    """What the first time window says before its labels, if many of those are still to come."""
    windows = ((name, each) for name, each in model.windows.items() if each.get("predictions"))
    for name, window in islice(windows, 1):
        if 100 * window["pending"] > window["n"]:
            yield Notice((name,), printable(f"before labels, in {name}: {outlook(window)}"), "cyan")


def outlook(window: Message) -> str:
    parts = []
    if estimate := window.get("estimate"):
        names = [name for name in ("auc", "f1", "accuracy") if estimate["intervals"][name]]
        parts += [f"estimated {name} {span(estimate['intervals'][name])}" for name in names[:2]]
    if drift := window.get("drift"):
        parts.append(f"drift {drift['value']:.2g} (limit {drift['limit']:.2g})")
    predictions = window["predictions"]
    for name in ("positive_rate", "mean_score", "mean_prediction"):
        if predictions.get(name) is not None:
            parts.append(f"{name} {number(predictions[name])}")
    return ", ".join([*parts, counted(predictions["n"], "prediction")])


def findings(model: Model) -> Iterator[Notice]:
    """Those of the stream, then each kind from the first window that has it."""
    told = set()
    for window, entry in [(None, model.latest), *model.windows.items()]:
        for finding in entry.get("findings", ()):
            if finding["code"] not in told:
                told.add(finding["code"])
                text = finding["text"] if window is None else f"in {window}: {finding['text']}"
                yield Notice((finding["code"],), printable(text), "yellow")
