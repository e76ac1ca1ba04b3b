"""Messages that are too large, too deep or damaged: what they cost, and whom."""

import json
import random
import tracemalloc

import msgspec
import numpy as np
import pytest

from streameval.consumers.client.outbox import Outbox
from streameval.consumers.protocol.decoding import read
from streameval.consumers.protocol.encoding import BATCH_BYTES
from streameval.consumers.protocol.sizes import TooLarge, prune
from streameval.consumers.protocol.wire import MAX_MESSAGE_EVENTS, MAX_MESSAGE_VALUES
from tests.marks import slow

from ..service.test_intake import NOW, counts, intake_of, pack, raw, window
from ..support import FORMATS, HIT, PATIENCE, status_at

MANY = 5_000_000
PLACE = "a value goes here"


def packed_array(entry, count):
    return b"\xdd" + count.to_bytes(4) + entry * count


def json_array(entry, count):
    return b"[" + (entry + b",") * (count - 1) + entry + b"]"


OVERGROWN = {
    "json wide": lambda: json_array(b"[]", MANY),
    "json long": lambda: json_array(b"0", MANY),
    "json deep": lambda: b"[" * MANY + b"]" * MANY,
    "json deep objects": lambda: b'{"":' * 100_000 + b"0" + b"}" * 100_000,
    "msgpack wide": lambda: packed_array(b"\x90", MANY),
    "msgpack deep": lambda: b"\x91" * MANY + b"\x00",
    "msgpack deep keys": lambda: b"\x81" * 100_000 + bytes(100_001),
}


def holding(kind, message):
    encode = FORMATS[kind.split()[0]]
    return encode(message).replace(encode(PLACE), OVERGROWN[kind]())


def taken_in_little_memory(*payloads):
    intake = intake_of(pack(HIT | {"model": "warm"}))
    tracemalloc.start()
    try:
        intake.take(payloads, NOW)
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()
    return intake


@pytest.mark.parametrize("kind", OVERGROWN)
def test_an_overgrown_field_costs_only_its_event_and_is_never_built(kind):
    for message in (
        [HIT, HIT | {"y_score": PLACE}, HIT],
        [HIT, HIT | {"tags": PLACE}, HIT],
        {"columns": {"y_true": [1, PLACE, 1], "y_score": [0.9] * 3}},
        {"columns": {"y_true": [1] * 3, "y_score": [0.9] * 3, "tags": {"k": [1, PLACE, 1]}}},
    ):
        intake = taken_in_little_memory(holding(kind, message))
        assert (window(intake)["n"], intake.status()["rejected"]) == (2, 1)


@pytest.mark.parametrize("kind", OVERGROWN)
def test_an_overgrown_field_that_is_ignored_costs_nothing(kind):
    intake = taken_in_little_memory(holding(kind, [HIT | {"features": PLACE}]))
    assert (window(intake)["n"], intake.status()["rejected"]) == (1, 0)


@pytest.mark.parametrize("kind", OVERGROWN)
def test_an_overgrown_event_among_lone_events_is_refused_unbuilt(kind):
    good = FORMATS[kind.split()[0]](HIT)
    intake = taken_in_little_memory(good, holding(kind, HIT | {"y_true": PLACE}), good)
    assert (window(intake)["n"], intake.status()["rejected"]) == (2, 1)


@pytest.mark.parametrize(
    ("make", "unit"),
    [
        (lambda: json_array(b"{}", MAX_MESSAGE_EVENTS + 1), "events"),
        (lambda: packed_array(b"\x80", MAX_MESSAGE_EVENTS + 1), "events"),
        (
            lambda: pack({"columns": {"y_true": raw([1] * (MAX_MESSAGE_EVENTS + 1), "uint8")}}),
            "events",
        ),
        (lambda: packed_array(pack({"y_score": [0] * 1000}), 2100), "values"),
    ],
)
def test_a_message_over_a_limit_is_refused_unbuilt(make, unit):
    status = taken_in_little_memory(make()).status()
    assert status["reasons"] == {"too_large": 1}
    assert unit in status["latest"][0]["text"]


@pytest.mark.parametrize(("extra", "fits"), [(0, True), (1, False)])
def test_raw_numbers_count_as_values(extra, fits):
    matrix = raw(np.zeros(MAX_MESSAGE_VALUES + 512 * extra), "uint8", width=512)
    [part] = read([pack({"columns": {"y_score": matrix}})])
    assert hasattr(part, "rows") == fits


def test_an_event_has_room_for_every_class_and_tag(encode):
    event = {"y_true": "c7", "y_score": {f"c{i}": float(i == 7) for i in range(1000)}}
    event["tags"] = {f"t{i}": i for i in range(32)}
    columns = {"columns": {name: [value] for name, value in event.items()}}
    intake = intake_of(*map(encode, (event, [event], columns)), task="multiclass")
    assert (window(intake)["n"], window(intake)["metrics"]["accuracy"]) == (3, 1)


def test_keys_that_could_be_made_to_collide_never_reach_a_dict():
    for tags in ({(-1, -2): 0, (-2, -1): 0}, dict.fromkeys(range(5000), 0)):
        [[event]] = read([pack(HIT | {"tags": tags})])
        assert len(event.tags) == 1


@pytest.mark.parametrize(
    "value", [b"\x81\x80\x00", b"\x81\x91\x80\x00", b"\x91" * 480 + b"\x00"], ids=range(3)
)
def test_a_short_odd_event_among_lone_events_costs_only_itself(value):
    odd = pack(HIT | {"tags": PLACE}).replace(pack(PLACE), value)
    assert counts(intake_of(pack(HIT), odd, pack(HIT))) == (3, 1)


def test_a_producer_splits_what_would_be_too_many_values(start_service, make_producer):
    service = start_service("multiclass", classes=range(100), windows=["all"])
    producer = make_producer(service.endpoints["ingest"])
    rows = MAX_MESSAGE_VALUES // 100 + 1
    producer.log_many(y_true=np.zeros(rows), y_score=np.eye(100, dtype=bool)[np.zeros(rows, int)])
    producer.flush(PATIENCE)
    assert status_at(service, rows)["rejected"] == 0


@pytest.mark.parametrize(
    ("event", "count"),
    [(b"\x80", 2 * MAX_MESSAGE_EVENTS + 1), (pack("x" * 900_000), 5)],
    ids=[1, 2],
)
def test_an_overfull_open_batch_is_sealed_within_the_limits(event, count):
    outbox = Outbox(64 << 20, block=False)
    outbox._open, outbox._open_bytes = [event] * count, len(event) * count
    outbox.seal()
    batches = list(outbox._batches.values())
    outbox.end()
    assert sum(len(msgspec.msgpack.decode(each.payload)) for each in batches) == count
    assert max(each.events for each in batches) <= MAX_MESSAGE_EVENTS
    assert max(len(each.payload) for each in batches) <= BATCH_BYTES


# The walk, against the same rules applied to decoded values.


def random_tree(rng, depth):
    def text():
        return "".join(rng.choices('a\\"[]{},: é', k=rng.randrange(6)))

    children = range(rng.randrange(4))
    kind = rng.randrange(3 if depth else 2) if depth < 8 else 2
    if kind == 0:
        return [random_tree(rng, depth + 1) for _ in children]
    if kind == 1:
        return {text(): random_tree(rng, depth + 1) for _ in children}
    return rng.choice([None, True, -1.5e-9, rng.getrandbits(rng.randrange(64)), text()])


def pruned(value, depth=1, in_array=False):
    if not isinstance(value, list | dict):
        return value
    is_list = isinstance(value, list)
    if depth == 5 or (in_array and (is_list or depth > 2)):
        inside = value if is_list else value.values()
        return [[]] if any(isinstance(each, list | dict) for each in inside) else value
    if is_list:
        return [pruned(each, depth + 1, True) for each in value]
    return {key: pruned(each, depth + 1, in_array) for key, each in value.items()}


def values_in(value):
    inside = [*value, *value.values()] if isinstance(value, dict) else value
    return 1 + (sum(map(values_in, inside)) if isinstance(inside, list) else 0)


def test_the_walk_cuts_and_counts_exactly(encode):
    rng = random.Random(0)
    for _ in range(2000):
        message = random_tree(rng, 0)
        payload, expected = encode(message), pruned(message)
        assert prune(payload, 1000, values_in(expected)) == encode(expected)
        with pytest.raises(TooLarge):
            prune(payload, 1000, values_in(expected) - 1)
        with pytest.raises(ValueError, match="cut short"):
            prune(payload[: rng.randrange(len(payload))], 1000, 1 << 20)


def test_the_walk_knows_the_length_of_every_kind_of_msgpack_value():
    sizes = [0, 1, 2, 3, 4, 8, 16, 31, 32, 255, 256, 65_536]
    values = [sign * 2**bits for sign in (1, -1) for bits in (0, 7, 8, 16, 32, 63)]
    for size in sizes:
        values += ["[" * size, b"\x91" * size, msgspec.msgpack.Ext(1, b"\x91" * size)]
    values += [0.5, None, True, [0] * 16, dict.fromkeys(range(16))]
    long_forms = [b"\xca\x91\x91\x91\x91", b"\xdd\0\0\0\1\0", b"\xdf\0\0\0\1\0\0"]
    for value in [*map(pack, values), *long_forms]:
        start = b"\x92" + value
        assert prune(start + b"\x91\x91\x91\x00", 2, 100) == start + b"\x91\x90"


# The fuzz.

SPLICES = [
    *(b"[", b"]", b"{", b"}", b'"', b"\\", b",", b"NaN", b"1e999", b"null", b"[[]]", b"\xff"),
    *(b"\x90", b"\x80", b"\xc1", b"\xdd\xff\xff\xff\xff", b"\xdb\x7f\xff\xff\xff", b"\xd4\x01\0"),
    b"\xc7\x0c\xff" + b"\x7f" * 12,
    b"\xc7\x0c\xff" + bytes(4) + b"\x7f" * 8,
    b"\xd7\xff" + b"\xff" * 8,
]
ODD_VALUES = [
    *(None, True, -1, 2**64 - 1, 1e308, float("nan"), "", "x" * 300, "1", [], {}, [[]], [None]),
    *({"a": {}}, {"a": [1, 2]}, [[1, 2], [3]], [{"a": 1}, 2], ["a", ["b"]]),
]
ODD_PACKED = [
    *(b"", b"ab", {1: 2}, {(1,): 2}, {None: [1, 2]}, {b"k": 1}, msgspec.msgpack.Ext(5, b"x")),
    *(raw([1, 0], "bool"), raw([[1, 2]] * 2, "int64", width=2), raw([[1]] * 2, "int8", width=1)),
    [b"a", b"b"],
]


def seeds():
    event = {"stream": "s", "model": "m", "id": "a", "ts": NOW, "weight": 2, "tags": {"k": "v"}}
    event |= {"y_true": 1, "y_pred": 0, "y_score": None}
    columns = {name: [value] * 2 for name, value in event.items()} | {"tags": {"k": ["a", "b"]}}
    by_class = columns | {"y_score": {"0": [0.5, 0.1], "1": [0.5, 0.9]}}
    return [event, [event, event], {"columns": columns}, {"columns": by_class, "weight": 1}]


def with_odd_value(rng, value, odd):
    if not isinstance(value, list | dict) or not value or rng.random() < 0.1:
        return rng.choice(odd)
    place = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    changed = value.copy()
    changed[place] = with_odd_value(rng, value[place], odd)
    return changed


def damaged(rng, payload):
    at = rng.randrange(len(payload))
    splice = rng.choice([rng.choice(SPLICES), rng.randbytes(1), b"", payload[at : at + 9]])
    return payload[:at] + splice + payload[at + rng.choice([0, 1, 1, len(splice), 999]) :]


def fuzz(task, seed, rounds):
    rng, messages = random.Random(seed), seeds()
    intake = intake_of(task=task, segments=["k"])
    for turn in range(1, rounds + 1):
        payloads = []
        for _ in range(2):
            encode = rng.choice(list(FORMATS.values()))
            odd = ODD_VALUES + ODD_PACKED * (encode is pack)
            payload = encode(with_odd_value(rng, rng.choice(messages), odd))
            payloads.append(damaged(rng, payload) if rng.random() < 0.5 else payload)
        intake.take(payloads, NOW)
        header = json.dumps({"producer": "p", "sequence": turn, "oldest": turn}).encode()
        reply, _ = intake.take_batch([damaged(rng, header), payloads[0]], NOW)
        msgspec.json.encode(reply)
    return intake


@pytest.mark.parametrize("rounds", [600, slow(3000)])
def test_no_damaged_message_or_header_raises(task, rounds):
    intake = fuzz(task, seed=0, rounds=rounds)
    snapshots = [each for monitor in intake.monitors.values() for each in monitor.snapshots(NOW)]
    received, rejected = counts(intake)
    assert 0 < sum(each["windows"]["all"]["n"] for each in snapshots) <= received - rejected
    assert {"unreadable", "bad_columns", "bad_batch"} <= set(intake.status()["reasons"])
    msgspec.json.encode([intake.status(), snapshots])
