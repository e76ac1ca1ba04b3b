"""Accumulators' bytes and pickles from each release read as they did, and carry on."""

import pickle
import re

import pytest

from streameval import (
    BinaryMetrics,
    Comparison,
    Fading,
    Monitor,
    MulticlassMetrics,
    Rolling,
    TimeRolling,
    from_bytes,
)
from streameval.river import metrics

from .make import CHANCES, LABELS, NOW, PETS, SCORES, WAITING, fed
from .support import assert_has, assert_snapshot_has


def load(stored, name):
    return pickle.loads((stored / f"{name}.pickle").read_bytes())


def test_bytes(stored, expected):
    paths = list(stored.glob("*.bytes"))
    assert len(paths) >= 6
    for path in paths:
        rows = from_bytes(path.read_bytes())
        assert_has(rows.summary(), expected["summaries"][path.stem])
        assert from_bytes(rows.to_bytes()) == rows


def test_pickles(stored, expected):
    for name, summary in expected["summaries"].items():
        assert_has(load(stored, name).summary(), summary)
    assert {name: load(stored, name).get() for name in expected["river"]} == expected["river"]
    assert load(stored, "Comparison").difference == expected["Comparison"]
    assert_snapshot_has(load(stored, "Monitored").snapshot(), expected["Monitored"])


def test_an_old_accumulator_equals_a_new_one_of_the_same_rows(stored):
    assert load(stored, "binary") == fed(BinaryMetrics(), LABELS, y_score=SCORES)
    assert load(stored, "multiclass") == fed(MulticlassMetrics(), PETS, y_score=CHANCES)


def test_a_signed_class_becomes_its_number_unless_it_was_counted_apart_from_it(stored):
    window = load(stored, "Rolling")
    window.update("+1", 1)
    assert window.classes == [-1, 1, "cat"]
    assert load(stored, "signs apart").classes == [1, "'+1'"]


@pytest.mark.parametrize(("stream", "labels"), [("fraud", LABELS.tolist()), ("pets", PETS)])
def test_a_monitor_s_waiting_ids_still_join(stored, expected, stream, labels):
    monitor = load(stored, stream)
    for snapshot, before in zip(monitor.snapshots(NOW), expected["monitors"][stream], strict=True):
        assert_snapshot_has(snapshot, before)
    for at in WAITING:
        monitor.observe({"id": at, "y_true": labels[at]}, NOW)
    whole = BinaryMetrics() if stream == "fraud" else MulticlassMetrics()
    whole.update_many(labels, y_score=SCORES if stream == "fraud" else CHANCES)
    again = pickle.loads(pickle.dumps(monitor))
    for name in ("all", "1h", "1000"):
        assert again.snapshots(NOW)[0]["windows"][name]["metrics"] == whole.summary()


def test_new_pickles_name_public_paths():
    held = [
        *(Rolling(BinaryMetrics(), 5), TimeRolling(BinaryMetrics(), 5), Fading(BinaryMetrics(), 5)),
        *(Comparison("binary"), Monitor("binary"), metrics.ROCAUC(), metrics.ConfusionMatrix()),
    ]
    named = set(re.findall(rb"streameval[\w.]*(?=\n)", pickle.dumps(held, protocol=0)))
    assert named == {b"streameval", b"streameval.river.metrics"}
