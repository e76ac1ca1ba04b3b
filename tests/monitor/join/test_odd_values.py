"""Whatever JSON or MessagePack can carry, in any field, is counted or refused."""

import functools
import json
import math
import random
from datetime import UTC, datetime

import msgspec
import numpy as np
import pytest

from streameval import Monitor
from streameval.monitor import Event
from tests.monitor.join.support import parts_of
from tests.routes import NOW

FIELDS = Event.__struct_fields__
SCALARS = [
    *(None, True, False, 0, 1, -1, 2**53 + 1, 2**64 - 1, -(2**63), 10**400, 10**5000),
    *(0.5, -0.0, 5e-324, 1e100, 1.7e308, NOW, NOW * 1000, math.nan, math.inf, -math.inf),
    *("", "a", "1", "default", "\0", "\ud800", "é" * 129, "9" * 5000, "__other__"),
    *("0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "2020-01-01", b"", b"12345678"),
    *(datetime.min.replace(tzinfo=UTC), datetime.fromtimestamp(NOW, UTC)),
]
EXT = msgspec.msgpack.Ext(1, b"\0" * 8)
ODD = [
    *SCALARS,
    *(EXT, [], {}, [[]], [{}], list(range(1001)), dict.fromkeys(map(str, range(1001)), 0.5)),
    *([value, 0.5] for value in SCALARS),
    *({key: 0.5} for key in [*SCALARS, (1, 2)]),
    *({"a": value, "1": 0.5} for value in [*SCALARS, EXT, [], {}]),
    functools.reduce(lambda inner, _: [inner], range(900), 1),
    functools.reduce(lambda inner, _: {"a": inner}, range(900), 1),
]


def good_event(task, id):
    score = {"binary": 0.5, "multiclass": {"1": 0.5, "0": 0.5}, "regression": None}[task]
    return Event(id=id, y_true=1, y_pred=0, y_score=score, tags={"a": "x"})


def new_monitor(task):
    return Monitor(task=task, windows=["5", "1m:settled"], segments=["a"], max_segments=2)


def assert_sound(monitor):
    snapshots = monitor.snapshots(NOW + 1)
    json.dumps(snapshots, allow_nan=False, ensure_ascii=False).encode()
    assert Monitor.restore(parts_of(monitor)).counters == monitor.counters


def assert_worded(refusals, field):
    for _, reason, text in refusals:
        assert reason in (f"bad_{field}", "too_many_classes")
        assert len(text.encode()) < 400


@pytest.mark.parametrize("field", FIELDS)
def test_an_odd_value_is_treated_alike_in_an_event_and_in_a_column(task, field):
    events = [
        msgspec.structs.replace(good_event(task, id), **{field: value})
        for id, value in enumerate(ODD, 100)
        if value is not None
    ]
    columns = Event(*([getattr(event, name) for event in events] for name in FIELDS))
    by_event, by_column = new_monitor(task), new_monitor(task)
    refusals = by_event.observe_many(events, NOW)
    assert by_column.observe_columns(columns, len(events), NOW) == refusals
    assert_worded(refusals, field)
    counters = by_event.counters
    assert counters["predictions"] + counters["duplicates"] + len(refusals) == len(events)
    assert parts_of(by_event) == parts_of(by_column)
    assert_sound(by_event)


def odd_column(rng, count, depth=0):
    kind = rng.choice(["value", "list", "array", "dict"][: 4 if depth < 2 else 3])
    count = rng.choice([count] * 6 + [0, 1, 40])
    if kind == "value":
        return rng.choice([None, rng.choice(ODD)])
    if kind == "list":
        return rng.choices(ODD, k=count)
    if kind == "dict":
        return {key: odd_column(rng, count, depth + 1) for key in rng.sample(["a", "0", 1, 2], 3)}
    dtype = np.dtype(rng.choice(["<f8", "<f4", "<i8", "<u8", "u1", "?"]))
    shape = rng.choice([(count,)] * 4 + [(count, 0), (count, 1), (count, 2)])
    data = bytes(rng.choices(b"\0\0\0\1\x3f\x7f\xf0\xff", k=math.prod(shape) * dtype.itemsize))
    return np.frombuffer(data, dtype).reshape(shape)


@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")
def test_odd_columns_are_refused_whole_or_row_by_row(task):
    rounds = 1000
    rng, monitor, refused_whole = random.Random(task), new_monitor(task), 0
    for id in range(0, 3 * rounds, 3):
        good = good_event(task, id)
        columns = {name: [getattr(good, name)] * 3 for name in FIELDS} | {"id": range(id, id + 3)}
        for field in rng.sample([*FIELDS, "y_score", "tags"], rng.randint(1, 2)):
            columns[field] = odd_column(rng, 3)
        before = monitor.counters
        try:
            monitor.observe_columns(Event(**columns), 3, NOW)
        except ValueError:
            refused_whole += 1
            assert monitor.counters == before
    assert rounds / 4 < refused_whole < rounds * 3 / 4
    assert_sound(monitor)
