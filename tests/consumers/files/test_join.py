"""A log gives what a monitor does that is sent its rows in order."""

import random

import pytest

from streameval import Monitor
from streameval.consumers.files import splitting
from tests.marks import slow_except

NOW = 1e6
COUNTERS = ("predictions", "labels", "pending", "duplicates", "corrected", "superseded")


def traffic(rng, task, ids):
    """Few ids and few values, so that repeats, conflicts and corrections are all common."""

    def label():
        return rng.choice({"binary": [0, 1], "multiclass": ["a", "b", 3]}.get(task, [0.5, 2, -7]))

    def score():
        if task == "binary":
            return rng.choice([0.2, 0.5, {"1": 0.2}])
        return rng.choice([{"a": 0.25, "b": 0.75}, {"b": 0.75, "a": 0.25}, {"3": 1.0}])

    def event(predicts, labelled):
        fields = {"stream": rng.choice("ssst"), "id": next(ids), "ts": rng.choice([None, 1, 2, 3])}
        if predicts:
            scored = task != "regression" and rng.random() < 0.8
            fields |= {
                "model": rng.choice(["v1", "v2"]),
                "y_score": score() if scored else None,
                "y_pred": label() if not scored or rng.random() < 0.2 else None,
                "weight": rng.choice([None, None, 1, 2]),
                "tags": {"shop": rng.choice([None, "", 7, 7.0, "07", "x", "y", True])},
            }
        if predicts and labelled and rng.random() < 0.2:
            fields["id"] = None
        return fields | {"y_true": label() if labelled else None}

    kinds = [(True, False), (True, True), (False, True)]
    return [event(*rng.choice(kinds)) for _ in range(200)], [event(False, True) for _ in range(60)]


@pytest.mark.parametrize("seed", slow_except(range(6), 0, 1))
@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_the_join_agrees_with_the_monitor(evaluate, write, task, seed):
    rng = random.Random(seed)
    unique = seed == 0
    ids = (
        iter(range(999))
        if unique
        else iter(lambda: rng.choice([int, str])(rng.randrange(50)), None)
    )
    events, labels = traffic(rng, task, ids)
    flags = ["--segment", "shop", "--max-segments", 3, "--allow-bad-rows"]
    if seed % 2:
        flags += ["--labels", write(labels, "labels.jsonl")]
    result = evaluate(write(events), *flags, task=task)

    monitors = {s: Monitor(task, s, ["all"], ["shop"], max_segments=3) for s in "st"}
    conflicts = 0
    for event in events + labels * (seed % 2):
        try:
            monitors[event["stream"]].observe(event, now=NOW)
        except ValueError:
            conflicts += 1
    assert result.status == 0
    assert (
        (f"({conflicts} id_conflict)" in result.err) if conflicts else (unique and not result.err)
    )
    assert len(result.snapshots) == 4
    for ours in result.snapshots:
        theirs = monitors[ours["stream"]].snapshot(ours["model"], NOW)
        assert ours.keys() == {*theirs, "status"}
        assert ours["status"]["rejected"] == conflicts
        assert ours["counters"].keys() == theirs["counters"].keys()
        assert {n: ours["counters"][n] for n in COUNTERS} == {
            n: theirs["counters"][n] for n in COUNTERS
        }
        assert ours["segments"]["shop"].keys() == theirs["segments"]["shop"].keys()
        pairs = [(ours["windows"], theirs["windows"])]
        pairs += [(w, theirs["segments"]["shop"][v]) for v, w in ours["segments"]["shop"].items()]
        for a, b in pairs:
            assert a["all"].keys() - {"predictions", "drift", "estimate"} == b["all"].keys()
            for part in ("n", "pending", "metrics", "confusion"):
                assert a["all"].get(part) == b["all"].get(part)
    for ours in result.snapshots:
        monitors[ours["stream"]].advance(NOW + 100 * 86400)
        unmatched = monitors[ours["stream"]].counters["unmatched_labels"]
        assert ours["counters"]["unmatched_labels"] == unmatched


def test_a_label_file_has_its_own_names_and_what_did_not_match_is_counted(evaluate, write):
    log = write("tx,p\n1,0.9\n2,0.8\n03,0.7\n")
    labels = write("order,paid,model\n1,1,x\n2,,x\n3,0,x\n", "labels.csv")
    names = "--column id=tx --column y_score=p --column y_true=paid --label-column id=order"
    result = evaluate(log, "--labels", labels, *names.split())
    [snapshot] = result.snapshots
    assert (result.status, snapshot["windows"]["all"]["n"]) == (0, 1)
    assert (snapshot["counters"]["pending"], snapshot["counters"]["unmatched_labels"]) == (2, 1)
    assert "an empty label: 1" in result.err


def test_a_reused_id_is_a_bad_row_unless_ids_are_left_out(evaluate, write):
    log = write("id,y_true,y_score\n1,1,0.9\n1,0,0.2\n")
    assert "log.csv, line 3: id is '1'" in evaluate(log).err
    assert evaluate(log, "--column", "id=").window["n"] == 2


@pytest.mark.parametrize("every", ["7", "2s"])
@pytest.mark.slow
def test_a_log_that_is_split_by_its_ids_reads_the_same(evaluate, write, monkeypatch, task, every):
    rng = random.Random(task)
    events, labels = traffic(rng, task, iter(lambda: rng.randrange(150), None))
    flags = write(events), "--labels", write(labels, "labels.jsonl"), "--every", every
    flags += "--segment", "shop", "--allow-bad-rows"
    whole = evaluate(*flags, task=task)
    monkeypatch.setattr(splitting, "_BYTES_FOR_AN_ID", 2**28 // 15)
    assert len(whole.snapshots) > 8
    split = evaluate(*flags, task=task)
    assert (split.snapshots, split.err) == (whole.snapshots, whole.err)


def test_periods_of_rows_go_by_the_order_of_the_predictions(evaluate, write):
    log = write("id,y_pred\n" + "".join(f"{id},{id}\n" for id in range(8)))
    labels = write("id,y_true\n" + "".join(f"{id},0\n" for id in (7, 6, 4, 3, 0)), "labels.csv")
    *periods, _ = evaluate(log, "--labels", labels, "--every", 2, task="regression").snapshots
    windows = [each["windows"]["2"] for each in periods]
    read = [(each["start"], each["end"], each["metrics"]["mae"]) for each in windows]
    assert read == [(0, 2, 1.5), (2, 4, 5), (4, 5, 7)]
