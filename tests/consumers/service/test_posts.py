"""What the body of a POST does to the state, and how it is answered."""

import json

import pytest

from streameval.consumers.service import posts
from streameval.consumers.service.entries import Posted
from streameval.consumers.service.intake import Intake

from ..store.support import Run, declaring
from ..support import HIT

BAD = HIT | {"y_true": 7}


def send(run, body, key=b"", lines=False):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    status, answer = run.store.count(Posted(run.store.now(), body, lines, key, b"")).reply
    return json.loads(answer) if status == 200 else status


def places(answer):
    assert answer["rejected"] == len(answer["rejections"])
    return [(each["index"], each["reason"]) for each in answer["rejections"]]


def test_an_index_counts_through_lines_arrays_columns_and_streams():
    events = [HIT, HIT | {"stream": "b"}, 5, BAD | {"stream": "b"}, HIT | {"stream": "c"}, BAD]
    columns = {"columns": {"y_true": [1, 7, 1], "y_score": [0.5] * 3, "stream": ["b", "b", 4]}}
    lines = [*map(json.dumps, (HIT, events, columns)), "", '{"y_true": ', json.dumps(BAD), ""]
    with Run(None, declaring("default", "b")) as run:
        answer = send(run, "\r\n".join(lines).encode())
        assert places(answer) == [
            (3, "unreadable"),
            (4, "bad_y_true"),
            (5, "unknown_stream"),
            (6, "bad_y_true"),
            (8, "bad_y_true"),
            (9, "bad_stream"),
            (10, "unreadable"),
            (11, "bad_y_true"),
        ]
        status = run.store.intake.status()
        assert (answer["received"], status["received"], status["rejected"]) == (12, 12, 8)


def test_indexes_hold_in_the_largest_messages():
    labels = [1] * 69_999 + [7]
    with Run(None) as run:
        for body in (
            [{"y_true": each, "y_pred": 1} for each in labels],
            {"columns": {"y_true": labels, "y_pred": labels}},
        ):
            assert [index for index, _ in places(send(run, body))] == [69_999]


def test_lines_are_told_from_an_indented_message():
    with Run(None) as run:
        for message, count in ((HIT, 1), ([HIT, HIT], 2), ([], 0)):
            for start in (b"", b"\xef\xbb\xbf"):
                answer = send(run, start + json.dumps(message, indent=1).encode())
                assert (answer["received"], answer["rejected"]) == (count, 0)
        torn = b'{"y_true": \n' + json.dumps(HIT).encode()
        assert places(send(run, torn, lines=True)) == [(0, "unreadable")]


@pytest.mark.parametrize(
    "body",
    [b"{}\n" * 100_001, b"{}\n" * 300_000, (b'{"a":[' + b"0," * 999 + b"0]}\n") * 2200],
    ids=["events", "lines", "values"],
)
def test_lines_together_have_the_limits_of_one_message(body):
    with Run(None) as run:
        assert send(run, body) == 413
        assert run.store.intake.status()["reasons"] == {"too_large": 1}


@pytest.mark.parametrize("end", ["crash", "__exit__"])
def test_a_key_outlives_the_service(tmp_path, end):
    run = Run(tmp_path)
    assert send(run, b"{", b"key") == 400
    answer = send(run, [HIT, BAD], b"key")
    getattr(run, end)()
    with Run(tmp_path) as run:
        assert send(run, [HIT, BAD], b"key") == answer
        assert run.rows()["all"] == 1


def test_old_lists_of_rejections_are_forgotten_before_old_keys(monkeypatch):
    monkeypatch.setattr(posts, "MAX_KEYS", 3)
    monkeypatch.setattr(posts, "LIST_BYTES", 200)
    with Run(None) as run:
        answers = [send(run, [HIT, BAD], bytes([key])) for key in range(4)]
        assert send(run, [HIT, BAD], b"\3") == answers[3]
        assert send(run, [HIT, BAD], b"\1") == answers[1] | {"rejections": []}
        assert run.rows()["all"] == 4
        send(run, [HIT, BAD], b"\0")
        assert run.rows()["all"] == 5


def test_a_post_that_stopped_the_service_does_not_stop_the_next(tmp_path, monkeypatch):
    run = Run(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(Intake, "_take_events", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            send(run, HIT, b"key")
    run.crash()
    with Run(tmp_path) as run:
        assert places(send(run, HIT, b"key")) == [(0, "internal_error")]
