"""The acknowledged protocol as the service sees it, spoken by a plain DEALER."""

import json

import pytest
import zmq

from streameval.consumers.protocol.wire import MAX_UNACKNOWLEDGED, Header
from streameval.consumers.service.producers import Producers

from ..support import HIT, status_at


@pytest.fixture
def send(service, open_socket):
    dealer = open_socket(zmq.DEALER, service.endpoints["ingest"])

    def exchange(sequence, oldest, message=HIT, **fields):
        header = {"producer": "p", "sequence": sequence, "oldest": oldest, **fields}
        frames = [header] if message is None else [header, message]
        dealer.send_multipart([json.dumps(frame).encode() for frame in frames])
        return dealer.recv_json()

    return exchange


def test_only_the_next_batch_is_counted(service, send):
    assert send(2, 1) == {"acknowledged": 0, "resend": 1}
    assert send(1, 1) == {"acknowledged": 1}
    assert send(1, 1) == {"acknowledged": 1}
    assert send(3, 1, attempt=7) == {"acknowledged": 1, "resend": 7}
    assert send(2, 1) == {"acknowledged": 2}
    assert send(1, 1, producer="another") == {"acknowledged": 1}
    status_at(service, 3)


def test_a_service_starts_at_the_oldest_unacknowledged_batch(service, send):
    assert send(42, 41) == {"acknowledged": 40, "resend": 1}
    assert send(41, 41) == {"acknowledged": 41}
    assert send(90, 90) == {"acknowledged": 90}
    status_at(service, 2)


def test_a_header_alone_asks_and_counts_nothing(service, send):
    assert send(1, 1, message=None) == {"acknowledged": 0, "resend": 1}
    send(1, 1)
    assert send(1, 1, message=None) == {"acknowledged": 1}
    status_at(service, 1)


def test_rejections_are_repeated_until_the_producer_has_seen_them(service, send):
    first = send(1, 1, [HIT, 5, 6])
    [rejection] = first["rejections"]
    assert (rejection["sequence"], rejection["reason"], rejection["count"]) == (1, "unreadable", 2)
    assert send(1, 1, [HIT, 5, 6]) == first
    assert send(2, 1)["rejections"] == [rejection]
    assert send(3, 2) == {"acknowledged": 3}
    assert status_at(service, 5)["rejected"] == 2


def test_a_producer_cannot_run_further_ahead_than_the_window(send):
    replies = [send(sequence, 1, [5]) for sequence in range(1, MAX_UNACKNOWLEDGED + 2)]
    assert replies[-1]["acknowledged"] == len(replies[-1]["rejections"]) == MAX_UNACKNOWLEDGED


@pytest.mark.parametrize("flaw", [{"version": 2}, {"producer": "p" * 65}, {"attempt": 0}])
def test_a_bad_header_is_answered_with_its_cause(service, send, flaw):
    [field] = flaw
    assert field in send(1, 1, **flaw)["error"]
    assert status_at(service, 1)["reasons"] == {"bad_batch": 1}


def test_a_plain_event_at_ingest_is_pointed_to_pull(service, open_socket):
    dealer = open_socket(zmq.DEALER, service.endpoints["ingest"])
    dealer.send_json(HIT)
    assert "pull" in dealer.recv_json()["error"]


def test_a_peer_that_never_reads_its_replies_holds_up_nobody(service, send, open_socket):
    deaf = open_socket(zmq.DEALER, service.endpoints["ingest"], rcvhwm=1, rcvbuf=1024)
    for sequence in range(1, 3001):
        header = {"producer": "deaf", "sequence": sequence, "oldest": sequence}
        deaf.send_multipart([json.dumps(header).encode(), b"[5]"])
    assert send(1, 1) == {"acknowledged": 1}
    status_at(service, 3001)


def test_the_producer_heard_from_longest_ago_is_forgotten_first():
    producers = Producers(capacity=2)
    for name in "abac":
        if producers.expects(header := Header(name, 1, 1)):
            producers.record(header, [])
    assert not producers.expects(Header("a", 1, 1))
    assert producers.expects(Header("b", 1, 1))
