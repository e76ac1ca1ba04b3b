"""``/api/periods``, which the HTTP process passes on to the service."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from streameval import Monitor
from streameval.consumers.service import queries
from streameval.consumers.web.messages import PeriodsQuery

from ..support import PATIENCE
from .support import LOOPBACK, fetch, get

SETTINGS = {"segments": ["shop"], "timezone": "Europe/Paris"}


@pytest.fixture
def served(start_service, make_producer):
    """The address of a service with five days of rows, and a monitor that has the same."""
    service, now = start_service(http=LOOPBACK, **SETTINGS), time.time()
    producer = make_producer(service.endpoints["ingest"], stream="s")
    monitor = Monitor("binary", **SETTINGS)
    for id in range(40):
        event = {"id": id, "ts": now - 86400 * (2 + id % 5), "tags": {"shop": id % 2}}
        event |= {"y_true": id % 3 > 0, "y_score": id / 40}
        producer.log(**event)
        monitor.observe(event, now)
    producer.retract(id=[0, 1])
    producer.retract(id=2)
    for id in range(3):
        monitor.observe({"id": id, "retract": True}, now)
    producer.flush(PATIENCE)
    return service.endpoints["http"], monitor


def test_it_answers_as_the_library_does(served):
    url, monitor = served
    assert sum(each["pending"] for each in monitor.periods()) == 3
    since = time.time() - 4 * 86400
    for query in ({}, {"every": "1h"}, {"every": "1d", "segment": "shop"}, {"since": since}):
        assert fetch(url, "/api/periods", stream="s", **query) == monitor.periods(**query)
    assert fetch(url, "/api/periods") == monitor.periods()
    ones = [each for each in monitor.periods(segment="shop") if each["segment"] == {"shop": "1"}]
    assert fetch(url, "/api/periods", segment="shop", value="1") == ones
    query = {"segment": "shop", "explain": "accuracy"}
    *_, before, last = sorted({each["start"] for each in ones})
    parts = [each for each in monitor.periods(**query) if each["start"] == before]
    assert all(each["explains"] for each in parts)
    assert fetch(url, "/api/periods", since=before, until=last, **query) == parts


def test_a_bad_query_is_told_its_cause(served, monkeypatch):
    monkeypatch.setattr(queries, "MOST_PERIODS", 6)
    for query, status, words in [
        ("stream=other", 404, "no stream 'other'"),
        ("model=v9", 404, "'v9'"),
        ("every=3d", 400, "1h, 1d, 1w, 1mo"),
        ("segment=city", 400, "segments"),
        ("value=1", 400, "value needs segment"),
        ("since=soon", 400, "since"),
        ("segment=shop", 400, "over 6 rows"),
    ]:
        response = get(served[0], f"/api/periods?{query}")
        assert (response.status, words in response.text) == (status, True), response.text


def test_a_question_that_the_service_leaves_by_stopping_logs_no_error(start_web, simulated, caplog):
    web = start_web(simulated["regression"][1][0])
    with ThreadPoolExecutor(1) as pool:
        pool.submit(get, web.url, "/api/periods")
        assert web.receive().about == PeriodsQuery()
        web.close()
    assert caplog.records == []
