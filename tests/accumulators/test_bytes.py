"""State survives bytes, pickle and copying, and damaged bytes never load."""

import copy
import pickle
import random
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streameval import BinaryMetrics, MulticlassMetrics, from_bytes
from tests.marks import slow
from tests.rows import BINS, accumulate, assert_reads_as, awkward_rows, feed, random_rows

COPIES = {
    "bytes": lambda metrics: from_bytes(metrics.to_bytes()),
    "bytearray": lambda metrics: from_bytes(bytearray(metrics.to_bytes())),
    "memoryview": lambda metrics: from_bytes(memoryview(metrics.to_bytes())),
    "pickle": lambda metrics: pickle.loads(pickle.dumps(metrics)),
    "copy": copy.copy,
    "deepcopy": copy.deepcopy,
}
every_copy = pytest.mark.parametrize("duplicate", COPIES.values(), ids=COPIES)


@given(data=st.data())
def test_any_state_survives_bytes(task, data):
    rows = data.draw(awkward_rows(task))
    metrics = accumulate(task, rows)
    for row in rows[: data.draw(st.integers(0, len(rows)))]:
        metrics.revert(**row)
    loaded = from_bytes(metrics.to_bytes())
    assert loaded.to_bytes() == metrics.to_bytes()
    assert_reads_as(loaded, metrics)


@every_copy
def test_a_copy_carries_on_by_itself(task, duplicate):
    rows, more = random_rows(task, 50), random_rows(task, 20, seed=1)
    metrics = accumulate(task, rows)
    twin = feed(duplicate(metrics), more)
    assert type(twin) is type(metrics)
    assert twin == accumulate(task, rows + more)
    assert metrics == accumulate(task, rows)


@pytest.mark.parametrize("weights", [None, "fractional"])
def test_a_loaded_accumulator_with_coarse_bins_updates_and_reverts_like_the_first(task, weights):
    rows = random_rows(task, 2 * BINS, weights=weights)
    metrics = accumulate(task, rows[:-100])
    loaded = from_bytes(metrics.to_bytes())
    for each in (metrics, loaded):
        feed(each, rows[-100:])
        for row in rows[:-50]:
            each.revert(**row)
    assert loaded.to_bytes() == metrics.to_bytes()
    assert_reads_as(from_bytes(loaded.to_bytes()), metrics)


@every_copy
def test_binary_settings_survive(duplicate):
    twin = duplicate(BinaryMetrics(threshold=0.9, classes=("ok", 7)))
    twin.update(7, y_score=0.8)
    assert (twin.classes, twin.fn) == (["ok", 7], 1)


@every_copy
def test_declared_classes_stay_declared_and_found_ones_stay_open(duplicate):
    declared = duplicate(MulticlassMetrics(classes=["b", 3, "a"]))
    assert declared.classes == ["b", 3, "a"]
    with pytest.raises(ValueError, match="y_true"):
        declared.update("c", "a")
    found = duplicate(accumulate("multiclass", [{"y_true": "b", "y_pred": 3}]))
    found.update("c", "a")
    assert found.classes == [3, "a", "b", "c"]


def assert_does_not_load(data):
    with pytest.raises(
        ValueError, match=r"^(damaged state:|these bytes are (damaged|in format version))"
    ):
        from_bytes(data)


def test_bytes_cut_short_or_run_on_do_not_load(task):
    data = accumulate(task, random_rows(task, 4)).to_bytes()
    for length in range(len(data)):
        assert_does_not_load(data[:length])
    assert_does_not_load(data + b"\0")
    assert_does_not_load(data + data)


def test_bytes_with_any_one_changed_do_not_load(task):
    data = accumulate(task, random_rows(task, 4, weights="fractional")).to_bytes()
    rng = random.Random(0)
    for place in range(len(data)):
        damaged = bytearray(data)
        damaged[place] ^= 1 << rng.randrange(8)
        assert_does_not_load(bytes(damaged))


def test_other_bytes_do_not_load():
    rng = random.Random(0)
    for length in range(200):
        assert_does_not_load(rng.randbytes(length))
    assert_does_not_load(pickle.dumps(BinaryMetrics()))


def resealed(data):
    """The bytes with their last four made the right checksum again."""
    return bytes(data[:-4]) + zlib.crc32(data[:-4]).to_bytes(4, "little")


def test_bytes_of_a_later_version_say_so(task):
    data = bytearray(accumulate(task).to_bytes())
    data[4] += 1
    with pytest.raises(ValueError, match="version"):
        from_bytes(resealed(data))


@pytest.mark.parametrize("rounds", [300, slow(1500)])
def test_damage_behind_a_right_checksum_is_refused_or_leaves_a_usable_accumulator(task, rounds):
    rows = random_rows(task, 6, weights="whole")
    data = accumulate(task, rows).to_bytes()
    assert resealed(data) == data
    rng, changed_yet_loaded = random.Random(0), 0
    for _ in range(rounds):
        damaged = bytearray(data)
        damaged[rng.randrange(len(data))] = rng.choice([0, 1, 0x7F, 0xFF, rng.randrange(256)])
        try:
            loaded = from_bytes(resealed(damaged))
        except ValueError:
            continue
        changed_yet_loaded += resealed(damaged) != data
        assert_reads_as(from_bytes(loaded.to_bytes()), loaded)
        assert_reads_as(copy.copy(loaded), loaded)
        total = feed(loaded + loaded, rows)
        assert total.n + total.ignored == 2 * (loaded.n + loaded.ignored) + len(rows)
    assert 0 < changed_yet_loaded < rounds
