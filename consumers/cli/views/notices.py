"""Alerts, verdicts and findings, each in words."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from streameval.monitor import elapsed

from ...reporting import printable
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
    limits = " or ".join(f"{side} {rule[side]:g}" for side in ("below", "above") if side in rule)
    interval = f" ({span(alert['interval'])})" if alert["interval"] else ""
    return f"{rule['metric']} {number(alert['value'])}{interval}, fires {limits}"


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


def findings(model: Model) -> Iterator[Notice]:
    """Those of the stream, then each kind from the first window that has it."""
    told = set()
    for window, entry in [(None, model.latest), *model.windows.items()]:
        for finding in entry.get("findings", ()):
            if finding["code"] not in told:
                told.add(finding["code"])
                text = finding["text"] if window is None else f"in {window}: {finding['text']}"
                yield Notice((finding["code"],), printable(text), "yellow")
