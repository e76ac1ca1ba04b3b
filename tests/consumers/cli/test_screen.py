import io
import itertools
import random
import re

import pytest
from rich.cells import cell_len
from rich.console import Console

from streameval import Monitor
from streameval.accumulators.catalogue import METRICS
from streameval.consumers.cli.views.received import HISTORY, Received
from streameval.consumers.cli.views.screen import screen

NOW = 1_800_000_000.0


def snapshots(task, models=1, classes=3, **settings):
    rng = random.Random(0)
    monitor = Monitor(task=task, **settings)
    for model in range(models):
        for row in range(max(20, 2 * classes)):
            event = {
                "binary": {"y_true": row % 2, "y_score": rng.random()},
                "multiclass": {"y_true": f"c{row % classes}", "y_pred": f"c{row // 2 % classes}"},
                "regression": {"y_true": row * 1e9, "y_pred": rng.random()},
            }[task]
            monitor.observe(event | {"model": f"m{model:03}"}, now=NOW)
    return monitor.snapshots(now=NOW)


def status(**fields):
    usual = {"time": NOW, "started": NOW - 60, "interval": 1.0, "received": 0, "rejected": 0}
    return usual | {"reasons": {}, "latest": []} | fields


def refusing(text):
    latest = [{"text": f"older {i}"} for i in range(9)] + [{"text": text}]
    return status(received=9, rejected=5, reasons={"bad_ts": 1, "bad_label": 4}, latest=latest)


def board_of(snapshots, status=None, window=None):
    received = Received(window)
    if status:
        received.add_status(status, 0.0)
    for snapshot in snapshots:
        received.add_snapshot(snapshot, 0.0)
    return received


def draw(received, width=80, height=24, now=0.0):
    console = Console(file=io.StringIO(), width=width, height=height, color_system=None)
    console.print(
        screen(received, now, source="tcp://here:1", note=None, width=width, height=height)
    )
    return console.file.getvalue()


def tables(text):
    """Without the findings, which name models too."""
    return re.sub(r"(?m)^! .*", "", text)


@pytest.mark.parametrize("models", [1, 2, 3, 7, 40])
def test_it_fits_the_terminal_and_accounts_for_every_model(task, models):
    received = board_of(snapshots(task, models), refusing("why " * 60))
    for width, height in [(40, 10), (80, 24), (120, 30), (200, 60)]:
        text = draw(received, width, height)
        assert len(text.splitlines()) <= height
        assert max(map(cell_len, text.splitlines())) <= width
        hidden = re.search(r"and (\d+) more", text)
        shown = re.findall(r"/m\d{3}", tables(text))
        assert len(shown) + int(hidden[1] if hidden else 0) == models
        assert "5 refused" in text


@pytest.mark.parametrize("width", [30, 50, 80, 110, 160])
@pytest.mark.parametrize("models", [1, 9])
def test_a_number_is_shown_whole_or_not_at_all(task, models, width):
    windows = ["5", "10", "1000", "1m", "1h", "7d", "all"]
    text = draw(board_of(snapshots(task, models, windows=windows)), width)
    assert not re.search(r"\d[.,e+-]*…", "\n".join(text.splitlines()[1:]))


def test_80_by_24_holds_the_headlines_of_every_default_window(task):
    (snapshot,) = snapshots(task)
    text = draw(board_of([snapshot]))
    assert text.splitlines()[2].strip("│").split() == list(snapshot["windows"])
    assert all(f" {metric.name} " in text for metric in METRICS[task] if metric.headline)


def test_a_tall_terminal_holds_every_metric(task):
    text = draw(board_of(snapshots(task)), height=50)
    missing = {metric.name for metric in METRICS[task] if f" {metric.name} " not in text}
    assert missing <= {"tp", "fp", "tn", "fn"}


@pytest.mark.parametrize("width", [80, 160])
def test_the_values_and_the_matrix_are_the_snapshots(width):
    monitor = Monitor(task="binary", classes=("ok", "fraud"), windows=["1", "all"])
    for y_true, y_pred, count in [("fraud", "fraud", 20), ("fraud", "ok", 40), ("ok", "ok", 41)]:
        for _ in range(count):
            monitor.observe({"y_true": y_true, "y_pred": y_pred}, now=NOW)
    text = draw(board_of(monitor.snapshots(now=NOW), window="all"), width)
    assert re.search(r"recall +0.3333 +0.227 to 0.459 +\S+ +– ", text)
    assert re.search(r" ok +41 +0 .*\n.* fraud +40 +20 ", text)


def test_many_classes_become_a_list_of_the_commonest_mistakes():
    monitor = Monitor(task="multiclass", windows=["all"])
    pairs = [(i, i) for i in range(500)] + [(7, 300)] * 3 + [(9, 8)]
    for y_true, y_pred in pairs:
        monitor.observe({"y_true": y_true, "y_pred": y_pred}, now=NOW)
    text = draw(board_of(monitor.snapshots(now=NOW)))
    assert "500 classes" in text
    assert re.search(r"3  7 taken for 300 \(75%\).*\n.* 1  9 taken for 8 \(50%\)", text)


@pytest.mark.parametrize("models", [1, 9])
@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("[/red]", "[/red]"),
        (":smile:", ":smile:"),
        ("\x1b[2J", r"\x1b[2J"),
        ("a\nb\x9b", r"a\nb\x9b"),
        ("\u202eab", r"\u202eab"),
    ],
)
def test_names_stay_text(name, shown, models):
    some = snapshots("multiclass", models, classes=2, windows=["all"])
    some[0]["model"] = name
    some[0]["windows"]["all"]["confusion"]["classes"][0] = name
    text = draw(board_of(some, refusing(name)))
    assert text.count(shown) == (4 if models == 1 else 2)
    assert text.replace("\n", "").isprintable()


def test_many_models_sort_by_number_and_lead_with_auc():
    some = [each | {"model": f"v{12 - i}"} for i, each in enumerate(snapshots("binary", 12))]
    text = draw(board_of(some))
    assert re.findall(r"/v(\d+)", tables(text)) == [str(i) for i in range(1, 13)]
    assert text.splitlines()[1].split()[:4] == ["model", "window", "rows", "auc"]


def test_long_wide_names_keep_the_ends_that_tell_them_apart():
    some = [each | {"stream": "漢" * 80} for each in snapshots("binary", 9)]
    assert len(re.findall(r"/m\d{3}", tables(draw(board_of(some))))) == 9
    assert "/m000" in draw(board_of(some[:1]))


def test_refusals_come_with_their_reasons_newest_first():
    text = draw(board_of([], refusing("y_true is 'maybe'")))
    assert re.search(r"5 refused: bad_label 4, bad_ts 1\n +y_true is 'maybe'\n +older 8", text)


def test_it_says_why_there_is_nothing_to_show():
    assert "Waiting for a service at tcp://here:1" in draw(Received())
    assert "first prediction" in draw(board_of([], status()))
    assert "none for a model watched here" in draw(board_of([], status(received=5)))


def test_it_says_when_the_chosen_window_does_not_exist():
    assert "no window 5m" in draw(board_of(snapshots("binary"), window="5m"))


@pytest.mark.parametrize(("interval", "patience"), [(0.1, 5), (60.0, 180)])
def test_silence_is_judged_by_the_services_interval(interval, patience):
    received = board_of(snapshots("binary"), status(interval=interval))
    assert "live" in draw(received, now=patience)
    assert "stale" in draw(received, now=patience + 1)


def test_the_rate_is_between_two_statuses():
    received = board_of([], status(received=100))
    received.add_status(status(time=NOW + 2, received=3100), 2.0)
    assert "3,100 events, 1,500 a second" in draw(received)


def test_a_restart_clears_the_models_that_did_not_come_back():
    first, second = snapshots("binary", 2)
    received = board_of([first, second], status(received=40))
    received.add_snapshot(second | {"time": NOW + 9}, 9.0)
    received.add_status(status(time=NOW + 9, started=NOW + 8), 9.0)
    assert [model.name for model in received.models] == ["default/m001"]
    assert received.rate is None


def sites(task, errors, models=("v1",), **settings):
    """Snapshots in which a site's first rows, of 40, are wrong, and 7 labels are awaited."""
    monitor = Monitor(task=task, segments=["site"], **{"windows": ["all"]} | settings)
    for model in models:
        for site, wrong in errors.items():
            for row in range(2 if site == "tiny" else 40):
                event = {"y_true": row % 2, "y_pred": (row + (row < wrong)) % 2}
                monitor.observe(event | {"model": model, "tags": {"site": site}}, now=NOW)
        for id in range(7):
            monitor.observe({"model": model, "id": id, "y_pred": 1}, now=NOW)
    return monitor.snapshots(now=NOW)


def test_the_worst_segment_is_first_unless_it_is_tiny(task):
    text = draw(board_of(sites(task, {"fine": 0, "tiny": 2, "bad": 20, "[b]\x1b": 4})))
    assert re.findall(r"site=(\S+)", text) == ["bad", r"[b]\x1b", "fine", "tiny"]
    assert re.search(r"site=bad +40 +0.5000 ", text)


@pytest.mark.parametrize(("task", "models"), [*itertools.product(METRICS, [1, 2]), ("binary", 30)])
def test_segments_pending_and_counters_fit_the_terminal(task, models):
    errors = {f"s{i}": i for i in range(20)}
    some = sites(task, errors, [f"v{i}" for i in range(models)], windows=["1h", "1000", "all"])
    received = board_of(some, refusing("why " * 60))
    for width, height in [(40, 10), (80, 24), (120, 30), (200, 60)]:
        text = draw(received, width, height)
        assert len(text.splitlines()) <= height
        assert max(map(cell_len, text.splitlines())) <= width
        assert f"default:  {7 * models} pending" in text
        if width >= 80:
            assert re.search(r"site=(\S+)", text)[1] == "s19"
            shown = text.count("site=")
            count = "" if shown == 20 * models else f"{shown} of {20 * models} "
            assert f"\n{count}segments in window 1h" in text
            assert re.search(r"pending +7 |1h +800 +7 ", text)


def test_counters_show_only_when_they_have_something_to_say():
    (snapshot,) = snapshots("binary")
    assert not re.search("pending|default:|segment", draw(board_of([snapshot])))
    counters = dict.fromkeys(snapshot["counters"], 7) | {"corrected": 0}
    text = draw(board_of([snapshot | {"counters": counters}]))
    shown = set(re.findall(r"  7 (\w+)", text))
    assert shown == set(counters) - {"corrected", "predictions", "labels"}


@pytest.mark.parametrize("models", [0, 1])
def test_it_says_when_the_service_has_paused_or_turns_it_away(models):
    received = board_of(snapshots("binary", models), status(storage_error="the disk is full"))
    assert "paused: the disk is full" in draw(received)
    received.turned_away = "it requires keys"
    assert "Turned away: it requires keys" in draw(received)


def test_history_is_bounded():
    (model,) = board_of(snapshots("binary") * (HISTORY + 5)).models
    assert len(model.past("all", "auc")) == HISTORY
