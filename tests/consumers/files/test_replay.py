"""A replayed log gives in the service what ``evaluate`` gives."""

import time

import pytest
import zmq

from streameval.consumers import Subscriber
from streameval.consumers.files.log import Inputs, Log
from streameval.consumers.files.replaying import Replay
from streameval.consumers.files.workspace import workspace

from ..support import PATIENCE, all_window, status_at

LOGS = {
    "binary": (
        "id,model,y_score,shop\n007,a,0.9,x\n7,a,0.2,y\n7,b,0.6,y\n8,a,0.5,\n",
        "id,y_true,ts\n7,1,9\n007,TRUE,1\n7,0,5\n8,0.0,\n",
    ),
    "multiclass": (
        "id,model,y_score.01,y_score.1,shop\n1,a,.9,.1,x\n2,a,.2,.8,x\n3,a,1,,x\n",
        "id,y_true\n1,01\n2,1\n3,1\n2,01\n",
    ),
    "regression": ("id;model;y_pred;shop\n1;a;1.200;x\n2;a;2,5;y\n", "id,y_true\n1,1000\n2,3\n"),
}


@pytest.mark.parametrize("task", LOGS)
def test_the_service_arrives_at_the_same_metrics(command, evaluate, write, start_service, task):
    service = start_service(task, state=None)
    flags = write(LOGS[task][0]), "--labels", write(LOGS[task][1], "labels.csv"), "--stream", "s"
    flags += "--segment", "shop"
    events = sum(text.count("\n") - 1 for text in LOGS[task])
    result = command("replay", *flags, "--to", service.endpoints["ingest"])
    assert (result.status, result.err) == (0, "")
    assert result.out.startswith(f"sent {events} events")
    assert status_at(service, events)["rejected"] == 0
    snapshots = evaluate(*flags, task=task).snapshots
    assert snapshots
    for snapshot in snapshots:
        window = all_window(service, "s", snapshot["model"])
        assert window["metrics"] == snapshot["windows"]["all"]["metrics"]


@pytest.mark.parametrize("keep_ts", [False, True])
def test_events_are_due_by_their_own_times(write, keep_ts):
    log = write("id,ts,y_score\nb,1060,0.5\na,1000,0.5\nc,1180,0.5\n")
    labels = write("id,ts,y_true\na,1120,1\nb,,0\n", "labels.csv")
    waits = []
    with workspace() as space:
        replay = Replay(Log(space, Inputs([log], None, [labels])))
        sent = [each for _, each in replay.events(60, keep_ts, lambda t: waits.append(t) or t)]
    assert waits == [0, 1, 2, 3]
    assert [each["id"].to_pylist() for each in sent] == [["a"], ["b", "b"], ["a"], ["c"]]
    assert (sent[1]["ts"].tolist() == [1060, None]) if keep_ts else sent[1]["ts"] is None


@pytest.mark.parametrize(
    ("label", "task"), [("e1", None), ("1e-3", "regression"), ("7", None), ("[2.5]", "regression")]
)
def test_without_a_task_only_a_fraction_makes_labels_numbers(write, label, task):
    with workspace() as space:
        assert Log(space, Inputs([write(f"y_true,y_pred\n{label},7\n")], None)).task == task


@pytest.mark.parametrize(("flags", "now"), [([], 0), (["--as-now"], 1), (["--speed", 9], 1)])
def test_an_old_log_keeps_its_times_unless_told(command, write, service, flags, now):
    log = write("ts,y_true,y_pred\n2020-01-01,1,1\n")
    assert command("replay", log, *flags, "--to", service.endpoints["ingest"]).status == 0
    with Subscriber(service.endpoints["publish"], timeout=PATIENCE) as subscriber:
        snapshot = next(subscriber)
    assert (snapshot["windows"]["1h"]["n"], snapshot["counters"]["backfilled"]) == (now, 1 - now)


def test_speed_takes_its_time(command, write, service):
    log, start = write("ts,y_true,y_pred\n0,1,1\n30,1,1\n"), time.monotonic()
    assert command("replay", log, "--speed", 60, "--to", service.endpoints["ingest"]).status == 0
    assert time.monotonic() - start >= 0.5


def test_nothing_is_sent_from_a_log_with_bad_rows_unless_allowed(command, write, service):
    flags = write("y_true,y_score\n1,0.9\n1,high\n"), "--to", service.endpoints["ingest"]
    refused = command("replay", *flags)
    assert (refused.status, refused.out, "line 3" in refused.err) == (1, "", True)
    assert command("replay", *flags, "--allow-bad-rows").status == 0
    assert status_at(service, 1)["received"] == 1


def test_what_the_service_refuses_is_told(command, write, service):
    log = write("y_true,y_score\n1,0.9\nyes,0.9\n")
    result = command("replay", log, "--to", service.endpoints["ingest"])
    assert result.status == 1
    assert "did not count 1 event" in result.err
    assert "'yes'" in result.err


def test_a_silent_service_is_given_up_on(command, write, open_socket):
    endpoint = open_socket(zmq.ROUTER).last_endpoint.decode()
    result = command("replay", write("y_true,y_pred\n1,1\n"), "--to", endpoint, "--timeout", "0.1s")
    assert (result.status, "no answer" in result.err) == (1, True)
