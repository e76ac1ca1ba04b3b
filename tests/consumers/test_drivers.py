"""One messy log gives the same numbers whatever brings it to the engine.

spark/test_drivers.py sends the same log through Spark.
"""

import json
from collections import Counter, defaultdict
from functools import cache
from typing import NamedTuple

import numpy as np
import pytest
import zmq

from streameval import Monitor
from streameval.consumers import Subscriber
from streameval.consumers.files.workspace import Workspace
from streameval.monitor import Event, LogMonitor
from tests.oracle import RANKING, expected_summary
from tests.rows import close_to

from .cli.conftest import command  # noqa: F401
from .support import PATIENCE, status_at

IDS = 6000
"""More scores than a histogram has bins."""
KINDS = 20
"""Ids take turns at this many kinds of history."""
START = 1_700_000_000
MODELS = ("v1", "v2")


class Messy(NamedTuple):
    rounds: list[list[dict]]
    """Events in order of arrival. Within a round, no two contradict each other."""
    rows: dict[tuple, list[dict]]
    """By model and country, or None for all: the rows that should be scored."""
    pending: Counter
    counters: Counter
    reasons: Counter

    @property
    def events(self):
        return [event for events in self.rounds for event in events]


@cache
def messy(corrections_apply=True):
    """The log, and what should become of it, which is noted as each event is made."""
    rng = np.random.default_rng(0)
    log = Messy([[], [], []], defaultdict(list), Counter(), Counter(), Counter())
    first, second, third = log.rounds
    for at in range(IDS):
        kind, ts, chance = at % KINDS, START + at, rng.random()
        truth, country = int(rng.random() < chance), ("FR", "DE", None)[at % 3]
        shared = {
            "id": f"tx-{at}",
            "ts": ts,
            "weight": (1, 0.1, 2.5)[at % 7 % 3],
            "country": country,
        }
        said = [shared | {"model": m, "y_score": chance**p} for p, m in enumerate(MODELS, 1)]
        label = {"id": f"tx-{at}", "ts": ts + 60, "y_true": truth}
        wrong = label | {"y_true": 1 - truth}
        retraction = {"id": f"tx-{at}", "ts": ts + 90, "retract": True}

        if kind == 0:
            first.append(label)
            second += said
        elif kind == 1:
            first += [each | {"y_true": truth} for each in said]
        elif kind == 2:
            said = [said[0] | {"id": None, "y_true": truth}]
            first += said
        elif kind == 3:
            first += said
            truth = None
        elif kind == 4:
            first.append(label)
            said = []
            log.counters["unmatched_labels"] += 1
        elif kind == 12:
            first += [*said, label]
        else:
            first += said
            second.append(label | {"ts": None} if kind == 5 else label)

        if kind == 6:
            third += [said[0] | {"ts": ts + 5}, label]
            log.counters["duplicates"] += 2
        elif kind == 7:
            third.append(said[1] | {"ts": ts + 5, "y_score": 0.5})
            log.reasons["id_conflict"] += 1
        elif kind in (8, 9):
            third.append(wrong | {"ts": ts + 120 if kind == 8 else None})
            log.counters["corrected"] += 1
            truth = 1 - truth if corrections_apply else truth
        elif kind == 10:
            third.append(wrong | {"ts": ts + 30})
            log.counters["superseded"] += 1
        elif kind == 11:
            first += [label | {"y_true": 7}, said[0] | {"id": f"bad-{at}", "weight": -1}]
            log.reasons.update(["bad_y_true", "bad_weight"])
        elif kind == 12:
            second.append(retraction)
            third.append(wrong | {"ts": ts + 120})
            log.counters.update(["retracted", "labels"] if corrections_apply else ["corrected"])
            truth = 1 - truth if corrections_apply else truth
        elif kind in (13, 14):
            third.append(retraction if kind == 13 else retraction | {"ts": None})
            if corrections_apply:
                log.counters.update(["retracted", "labels"])
                truth = None
        elif kind == 15:
            third.append(retraction | {"ts": ts + 30})
            log.counters["superseded"] += corrections_apply
        elif kind == 16:
            third.append(label | {"retract": True})
            log.reasons["bad_retract"] += 1

        log.counters.update(predictions=len(said), labels=int(truth is not None))
        for each in said:
            for place in {(each["model"], None), (each["model"], country)}:
                if truth is None:
                    log.pending[place] += 1
                else:
                    row = {name: each[name] for name in ("y_score", "weight")}
                    log.rows[place].append(row | {"y_true": truth})
    log.counters["pending"] = sum(log.pending[model, None] for model in MODELS)
    return log


def tagged(event):
    fields = {name: value for name, value in event.items() if name != "country"}
    return fields | {"tags": {"country": event.get("country")}}


def windows_of(snapshots):
    """The window ``all``, by model and country."""
    found = {}
    for snapshot in snapshots:
        for country, windows in {
            None: snapshot["windows"],
            **snapshot["segments"]["country"],
        }.items():
            found[snapshot["model"], country] = windows["all"]
    return found


def assert_windows_agree(found, log, *, same_bins=True):
    """With scikit-learn; and to the bit with a monitor that is sent only the rows that stand."""
    assert found.keys() == log.rows.keys()
    for place, rows in log.rows.items():
        window, exact = found[place], expected_summary("binary", rows)
        assert (window["n"], window["pending"]) == (len(rows), log.pending[place])
        plain = Monitor("binary", windows=["all"])
        plain.observe_many([Event(**row) for row in rows], now=0)
        ours, theirs = window["metrics"], plain.snapshot("default", 0)["windows"]["all"]["metrics"]
        for name in exact.keys() - RANKING:
            assert ours[name] == theirs[name] == close_to(exact[name], 1e-9), name
        for name in ("auc", "average_precision"):
            assert abs(ours[name] - exact[name]) <= ours[f"{name}_error"] + 1e-12 < 0.02
        if same_bins and place[1] is None:  # A segment's bins depend on the driver.
            assert ours == theirs


def assert_snapshots_agree(snapshots, status, *, unmatched=True):
    log = messy()
    # A row that was scored and then taken back leaves the bins as coarse as it made them.
    assert_windows_agree(windows_of(snapshots), log, same_bins=False)
    expected = log.counters if unmatched else {**log.counters, "unmatched_labels": 0}
    for snapshot in snapshots:
        assert {name: snapshot["counters"][name] for name in expected} == expected
    assert (status["received"], status["reasons"]) == (len(log.events), log.reasons)


def test_a_monitor():
    monitor, now = Monitor("binary", windows=["all"], segments=["country"]), START + 2 * IDS
    events = [Event(**tagged(event)) for event in messy().events]
    reasons = Counter(refusal.reason for refusal in monitor.observe_many(events, now))
    # A label is unmatched only once its id has timed out.
    status = {"received": len(events), "reasons": reasons}
    assert_snapshots_agree(monitor.snapshots(now), status, unmatched=False)
    monitor.advance(now + monitor.settings.label_timeout)
    assert monitor.counters["unmatched_labels"] == messy().counters["unmatched_labels"]


def test_the_service(start_service, open_socket):
    service = start_service(windows=["all"], segments=["country"])
    sender = open_socket(zmq.PUSH, service.endpoints["pull"])
    for events in messy().rounds:
        sender.send_json(list(map(tagged, events)))
    status, snapshots = status_at(service, len(messy().events)), []
    for model in MODELS:
        with Subscriber(service.endpoints["publish"], model=model, timeout=PATIENCE) as subscriber:
            snapshots.append(next(each for each in subscriber if each["time"] > status["time"]))
    assert_snapshots_agree(snapshots, status, unmatched=False)


@pytest.mark.parametrize("split", [False, True], ids=["whole", "in parts"])
def test_the_command_evaluate(command, tmp_path, monkeypatch, split):  # noqa: F811
    parts, end_part = [], LogMonitor.end_part
    monkeypatch.setattr(LogMonitor, "end_part", lambda monitor: parts.append(end_part(monitor)))
    if split:
        # Far less memory than the flag allows.
        start = Workspace.__init__
        monkeypatch.setattr(
            Workspace, "__init__", lambda own, folder, _, *rest: start(own, folder, 2**20, *rest)
        )
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, messy().events)))
    flags = ["--task", "binary", "--segment", "country", "--json", "--allow-bad-rows"]
    result = command("evaluate", "log.jsonl", *flags)
    assert (result.status, len(parts) > 1) == (0, split)
    assert_snapshots_agree(result.snapshots, result.snapshots[0]["status"])
