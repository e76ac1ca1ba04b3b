"""Alerts, verdicts, findings and intervals, on the screen and in plain lines."""

import re

import numpy as np
import pytest
from rich.cells import cell_len

from streameval import Monitor
from streameval.consumers.cli.views.outputs import PlainView
from streameval.consumers.cli.views.text import span
from streameval.monitor import Event

from .test_screen import NOW, board_of, draw, refusing

LOW = {"name": "low", "metric": "accuracy", "below": 0.8, "window": "all", "segment": "site"}
QUIET = {"name": "quiet", "silent": "labels", "for": "5m"}


def troubled(models=("v1", "v2"), rule=LOW):
    """Only the last model is right, and the site `tiny` has too few rows."""
    monitor = Monitor("binary", "s", segments=["site"], champion=models[0], alerts=[rule, QUIET])
    ids = np.arange(200)
    for model in models:
        decisions = ids % 2 if model == models[-1] else ids % 4 < 2
        tags = {"site": np.where(ids < 196, "big", "tiny")}
        events = Event(model=model, id=ids, y_true=ids % 2, y_pred=decisions, tags=tags)
        monitor.observe_columns(events, 200, NOW)
    return monitor


def test_80_by_24_holds_the_alerts_the_verdict_and_a_finding():
    text = draw(board_of(troubled().snapshots(NOW)))
    assert text.splitlines()[1:3] == [
        "alerts:  1 firing  2 no_data  3 ok",
        "▲ s/v1 low site=big: accuracy 0.5000 (0.431 to 0.569), fires below 0.8",
    ]
    assert re.search(r"s/v2 better than v1: Δ zero_one -0.\d+ to -0.\d+, n=200\n", text)
    assert "no data: s/v1 low site=tiny" in text
    assert "! s/v1 in 1000: Accuracy is 50.0%, and always answering" in text


@pytest.mark.parametrize("models", [2, 30])
def test_however_much_is_wrong_it_fits_and_every_alert_is_counted(models):
    received = board_of(
        troubled([f"v{at}" for at in range(models)]).snapshots(NOW), refusing("why")
    )
    for width, height in [(40, 10), (80, 24), (200, 60)]:
        lines = draw(received, width, height).splitlines()
        assert len(lines) <= height
        assert max(map(cell_len, lines)) <= width
        assert lines[1].startswith(f"alerts:  {models - 1} firing")


def test_names_in_notices_stay_text():
    monitor = troubled(["\x1b[2J", "v2"], LOW | {"name": "[/red]\n"})
    text = draw(board_of(monitor.snapshots(NOW)))
    assert r"[/red]\n site=big" in text
    assert text.replace("\n", "").isprintable()


def test_plain_lines_tell_each_thing_when_it_changes(capsys):
    monitor = troubled()
    with PlainView(subscriber=None, source="here") as view:

        def told(now):
            for snapshot in monitor.snapshots(now):
                view._show(snapshot, view.received.add_snapshot(snapshot, now))
            return re.findall(r"(s/v. (?:alert|verdict|finding) .*?):", capsys.readouterr().out)

        assert {"s/v1 alert firing low site=big", "s/v2 verdict better than v1"} < set(told(NOW))
        assert told(NOW + 1) == []
        assert [line for line in told(NOW + 300) if "alert" in line] == [
            "s/v1 alert firing quiet",
            "s/v2 alert firing quiet",
        ]


def test_an_interval_has_the_digits_that_tell_its_ends_apart():
    assert span([0.5, 1.0]) == "0.500 to 1.00"
    assert span([0.93121, 0.93138]) == "0.9312 to 0.9314"
    assert span([120.0, 340.0]) == "120 to 340"
