"""Damaged checkpoints are refused with ValueError, and none that loads can do worse later."""

import functools
import json
import math
import random
import struct

import msgspec
import pytest

from streameval import Monitor
from streameval.accumulators.catalogue import METRICS
from streameval.monitor import IdBudget
from tests.marks import slow
from tests.monitor.join.support import Story, as_batch, parts_of
from tests.monitor.join.traffic import Traffic, random_settings
from tests.routes import NOW

NUMBERS = [0, 1, -1, 2, 3, 47, 48, 56, 999, 2047, 2048, 65535, 65536, 2**31, 2**32, 2**53]
NUMBERS += [2**62 - 1, 2**64 - 1, -(2**63), 0.5, 1e11, -1e11, 1e300, math.nan, math.inf, -math.inf]

CLASS = {"binary": 1, "multiclass": "cat", "regression": 1}


@functools.cache
def checkpoint(task, seed):
    rng = random.Random(seed)
    settings = random_settings(rng, task) | {"label_timeout": 6, "max_models": 3}
    settings["segments"] = ["country"]
    settings |= {"champion": "default", "settle_after": 2, "windows": [*settings["windows"], "9"]}
    settings["alerts"] = [
        {"name": "quiet", "silent": "labels", "for": 1},
        {"name": "poor", "metric": METRICS[task][4].name, "above": 0, "window": 9, "min_rows": 1},
    ]
    settings["default_label"] = settings.get("default_label") if seed else CLASS[task]
    monitor, traffic = Monitor(**settings), Traffic(rng, task)
    for second in range(0, 10, 3):
        as_batch(monitor, traffic.batch(10, NOW + second), NOW + second)
        for model in ("default", "v2"):
            rows = [{"id": f"{second} {id}", "model": model, "y_pred": CLASS[task]} for id in "ab"]
            as_batch(monitor, [rows[0] | {"y_true": CLASS[task]}, rows[1]], NOW + second)
        monitor.snapshots(NOW + second)
    return parts_of(monitor)


def places(value):
    """Every container in a decoded head, with each of its keys."""
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def change_head(rng, parts):
    head = msgspec.msgpack.decode(parts["head"])
    # Sets of windows would take most of the changes, if every place were as likely.
    field = rng.choice([*head, "timelines", "sets", "sets", *["comparisons"] * 4])
    holder, key = head, field
    if isinstance(head[field], dict | list) and head[field]:
        holder, key = rng.choice(list(places(head[field])))
    old = holder[key]
    if type(old) in (int, float):
        near = type(old) is float or -(2**62) < old < 2**62
        holder[key] = rng.choice([old + rng.randint(-3, 3) * near, rng.choice(NUMBERS)])
    elif rng.random() < 0.5:
        del holder[key]
    else:
        holder[key] = rng.choice([None, "", [], *(other[at] for other, at in places(holder))])
        holder[key] = None if holder[key] is holder else holder[key]
    parts["head"] = msgspec.msgpack.encode(head)


def change_bytes(rng, parts):
    """Aims at the parts that have no checksum, and most of all at the records."""
    key = rng.choice([key for key in parts if key.count("/") < 2 or "count" in key])
    key = rng.choice([key, "records/0"])
    buffers = msgspec.msgpack.decode(parts[key]) if key == "records/0" else [parts[key]]
    which = rng.choice([at for at, each in enumerate(buffers) if each])
    data = buffers[which] = bytearray(buffers[which])
    at = rng.randrange(len(data))
    if rng.random() < 0.5:
        data[at : at + 1] = bytes([rng.choice([0, 1, 2, 3, 255, rng.randrange(256)])])
    else:
        data[at - at % 8 : at - at % 8 + 8] = struct.pack("<d", rng.choice(NUMBERS))
    parts[key] = msgspec.msgpack.encode(buffers) if key == "records/0" else bytes(data)


def change_parts(rng, parts):
    key, stranger = rng.choice(list(parts)), checkpoint(rng.choice(["binary", "multiclass"]), 1)
    twin = rng.choice([key for key in parts if key in stranger])
    change = rng.choice(["drop", "cut", "swap", "swap", "stale", "stale"])
    if change == "drop":
        del parts[key]
    elif change == "cut":
        parts[key] = parts[key][: rng.randrange(len(parts[key]))]
    elif change == "swap":
        other = rng.choice(list(parts))
        parts[key], parts[other] = parts[other], parts[key]
    else:
        parts[twin] = stranger[twin]


def loads_and_survives(task, seed):
    rng = random.Random(seed)
    parts = dict(checkpoint(task, seed % 4))
    [change] = rng.choices([change_head, change_bytes, change_parts], [4, 4, 2])
    change(rng, parts)
    try:
        monitor = Monitor.restore(parts)
    except ValueError:
        return False
    traffic = Traffic(rng, task, reach=16)
    traffic.ids = 12
    for now in (NOW + 9, NOW + 100):
        try:
            as_batch(monitor, traffic.batch(30, now), now)
        except ValueError as error:
            # A record that is valid by itself is found out only when its label is corrected.
            if str(error) != "damaged state: a window lacks a row that it counted":
                raise
            return False
        json.dumps(monitor.snapshots(now), allow_nan=False)
    parts_of(monitor)
    return True


@pytest.mark.parametrize("task", [slow("binary"), slow("multiclass"), "regression"])
def test_random_damage(task):
    assert 20 < sum(loads_and_survives(task, seed) for seed in range(150)) < 130


def with_head(story, change):
    parts = parts_of(story.monitor)
    head = msgspec.msgpack.decode(parts["head"])
    change(head)
    return parts | {"head": msgspec.msgpack.encode(head)}


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda head: head.update(serial=0), id="rows from the future"),
        pytest.param(lambda head: head.update(now=NOW - 3600), id="steps from the future"),
        pytest.param(lambda head: head.update(classes=["a"]), id="a class is lost"),
        pytest.param(lambda head: head["tags"][0][1].update(DE=1), id="a segment twice"),
        pytest.param(lambda head: head["tags"].append(["country", {}]), id="a tag twice"),
        pytest.param(lambda head: head["models"].update(twin=0), id="two models, one number"),
        pytest.param(lambda head: head["models"].update(ghost=1), id="a model without windows"),
        pytest.param(lambda head: head["models"].clear(), id="windows without a model"),
        pytest.param(lambda head: head["chunks"].append(0), id="records twice"),
        pytest.param(lambda head: head["timelines"].clear(), id="a period is lost"),
        pytest.param(lambda head: head["sets"][0][-1].clear(), id="a model's steps are lost"),
    ],
)
def test_a_head_that_disagrees_with_its_parts_is_refused(change):
    story = Story(["1m:settled"], task="multiclass", segments=["country"])
    story.send(y_true="a", y_pred="b", tags={"country": "FR"}).send(id=1, y_true="a", y_pred="a")
    story.send(id=2, y_true="a", y_pred="a")
    with pytest.raises(ValueError, match="damaged state"):
        Monitor.restore(with_head(story, change))


@pytest.mark.parametrize(
    "numbers",
    [
        {"counts": [0, 0, 0, -1, 0]},
        {"counts": [0]},
        {"differences": []},
        {"differences": [[[2, 0], [1.0] * 6, bytes(512)]] * 3},
        {"differences": [[[0, -1], [1.0] * 6, bytes(512)]] * 3},
        {"differences": [[[0, 0], [math.nan] * 6, bytes(512)]] * 3},
        {"differences": [[[0, 0], [1.0] * 14, bytes(512)]] * 3},
        {"differences": [[[0, 0], [1.0] * 6, bytes(16)]] * 3},
    ],
)
def test_a_comparison_that_no_rows_could_give_is_refused(numbers):
    story = Story(champion="v1").predict("a", model="v1").predict("a", y_true=1).at(1)
    with pytest.raises(ValueError, match="damaged state"):
        Monitor.restore(with_head(story, lambda head: head["comparisons"][1].update(numbers)))


@pytest.mark.parametrize(
    ("buffer", "at", "data"),
    [
        pytest.param(1, 0, struct.pack("<ddq", 1, NOW, 0), id="a label that scored nothing"),
        pytest.param(0, 44, b"\x07", id="a prediction of no model"),
        pytest.param(0, 16, struct.pack("<d", math.nan), id="an endless wait"),
    ],
)
def test_records_that_would_wait_for_ever_are_refused(buffer, at, data):
    parts = parts_of(Story().predict("a").monitor)
    buffers = msgspec.msgpack.decode(parts["records/0"])
    buffers[buffer] = buffers[buffer][:at] + data + buffers[buffer][at + len(data) :]
    parts["records/0"] = msgspec.msgpack.encode(buffers)
    with pytest.raises(ValueError, match="damaged state"):
        Monitor.restore(parts)


def test_a_refused_checkpoint_leaves_the_monitor_and_its_budget_as_they_were():
    parts = parts_of(Story(task="multiclass").send(id=1, y_true=1, y_pred=2).monitor)
    del parts["records/0"]
    story = Story(task="multiclass", max_ids=IdBudget(1))
    empty = parts_of(story.monitor)
    with pytest.raises(ValueError, match="missing"):
        story.monitor.load(parts)
    assert parts_of(story.monitor) == empty
    assert story.send(id=2, y_pred=1).counted() == {"pending": 1}
