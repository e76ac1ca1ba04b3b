import signal
import subprocess

import pytest
import zmq

from streameval.consumers import Producer, Subscriber

from ..support import FREE
from .conftest import PATIENCE


def start(run, *flags, **options):
    serve = run("serve", "--ingest", FREE, "--publish", FREE, "--http", "none", *flags, **options)
    return serve, serve.expect(r"ingest on (\S+)", "stderr")[1]


def logged(serve, name):
    return serve.expect(rf"{name} on (\S+)", "stderr")[1]


def wait_for_rows(endpoint, count):
    with Subscriber(endpoint, timeout=PATIENCE) as subscriber:
        return next(each for each in subscriber if each["windows"]["all"]["n"] == count)


@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "end of input"])
def test_stopping_publishes_a_last_snapshot_and_exits_0(run, ending):
    # With an hour between snapshots, the only one that can hold the rows is the last.
    flags = "--task", "binary", "--interval", "1h", "--stop-on-eof"
    serve, ingest = start(run, *flags, stdin=subprocess.PIPE)
    with Subscriber(logged(serve, "publish")) as subscriber, Producer(ingest) as producer:
        producer.log_many(y_true=[0, 1, 1], y_score=[0.1, 0.9, 0.2])
        producer.flush(PATIENCE)
        for _ in range(10 * PATIENCE):
            if subscriber.status is None:
                subscriber.receive(0.1)
        if ending == "end of input":
            serve.process.stdin.close()
        else:
            serve.process.send_signal(getattr(signal, ending))
        last = subscriber.receive(PATIENCE)["windows"]["all"]
    assert (last["n"], last["metrics"]["recall"]) == (3, 0.5)
    status, out, err = serve.finish()
    assert (status, out) == (0, "")
    assert "Traceback" not in err


def test_the_flags_reach_the_metrics(run):
    flags = "--task binary --interval 0.1s --window 2 --window all --threshold 0.8 --ignore -100"
    serve, ingest = start(run, *flags.split(), "--classes", "ok, fraud", "--champion", "v1")
    with Producer(ingest) as producer:
        producer.log(y_true=-100, y_score=0.9)
        producer.log_many(y_true=["ok", "fraud", "fraud"], y_score=[0.7, 0.7, 0.9])
    snapshot = wait_for_rows(logged(serve, "publish"), 3)
    windows = snapshot["windows"]
    assert snapshot["comparison"]["champion"] == "v1"
    assert list(windows) == ["2", "all"]
    assert snapshot["counters"]["ignored"] == 1
    assert windows["all"]["confusion"] == {"classes": ["ok", "fraud"], "counts": [[1, 0], [1, 1]]}


def test_pull_and_subscribe_are_inputs(run):
    with zmq.Context() as context, context.socket(zmq.XPUB) as publisher:
        publisher.rcvtimeo = 1000 * PATIENCE
        publisher.bind(FREE)
        inputs = "--pull", FREE, "--subscribe", publisher.last_endpoint.decode(), "--topic", "ml"
        serve, _ = start(run, "--task", "regression", "--interval", "0.1s", *inputs)
        assert publisher.recv() == b"\x01ml"
        publisher.send_multipart([b"ml", b'{"y_true": 1, "y_pred": 2}'])
        with context.socket(zmq.PUSH) as push:
            push.linger = 0
            push.connect(logged(serve, "pull"))
            push.send_json({"y_true": 1, "y_pred": 4})
            snapshot = wait_for_rows(logged(serve, "publish"), 2)
    assert snapshot["windows"]["all"]["metrics"]["mae"] == 2


@pytest.mark.parametrize("name", ["ingest", "publish"])
def test_a_port_in_use_is_one_line(run, service, name):
    taken = service.endpoints[name]
    flags = {"--task": "binary", "--ingest": FREE, "--publish": FREE, "--http": "none"}
    flags[f"--{name}"] = taken
    status, out, err = run("serve", *(word for pair in flags.items() for word in pair)).finish()
    assert (status, out) == (1, "")
    (line,) = err.splitlines()
    assert taken in line
    assert "in use" in line


@pytest.mark.parametrize(("task", "metric"), [("binary", "fp"), ("regression", "mae")])
def test_the_flags_for_labels_and_segments_reach_the_metrics(run, task, metric):
    flags = "--segment country --label-timeout 0.2s --settle-after 1m --default-label 0 --max-ids 9"
    serve, ingest = start(run, "--task", task, "--interval", "0.1s", *flags.split())
    with Producer(ingest) as producer:
        producer.log(id=1, y_pred=1, tags={"country": "FR"})
    snapshot = wait_for_rows(logged(serve, "publish"), 1)
    assert snapshot["segments"]["country"]["FR"]["all"]["metrics"][metric] == 1


def test_the_next_run_carries_on_under_a_config_file_unless_the_meaning_changes(run, tmp_path):
    (tmp_path / "streams.toml").write_text("[streams.fraud]\ntask = 'binary'")
    for count, flags in enumerate([("--task", "binary"), ("--config", "streams.toml")], 1):
        serve, ingest = start(run, *flags, "--interval", "0.1s")
        with Producer(ingest, stream="fraud") as producer:
            producer.log(y_true=1, y_score=0.9)
        wait_for_rows(logged(serve, "publish"), count)
        serve.process.kill()
        serve.finish()
    flags = "--ingest", FREE, "--publish", FREE, "--task", "binary", "--logits"
    status, _, err = run("serve", *flags, "--http", "none").finish()
    [line] = err.splitlines()
    assert status == 1
    assert "logits False" in line
    assert "streameval forget" in line


def test_sighup_reloads_the_file_for_good_and_without_one_does_no_harm(run, tmp_path):
    path = tmp_path / "streams.toml"
    path.write_text("[streams.other]\ntask = 'binary'")
    lives = {
        ("--config", path.name): "reloaded the config",
        ("--task", "binary"): "nothing to reload",
    }
    for count, (flags, answer) in enumerate(lives.items(), 1):
        serve, ingest = start(run, *flags, "--interval", "0.1s")
        publish = logged(serve, "publish")
        path.write_text("[streams.fraud]\ntask = 'binary'")
        serve.process.send_signal(signal.SIGHUP)
        serve.expect(answer, "stderr")
        with Producer(ingest, stream="fraud") as producer:
            producer.log(y_true=1, y_score=0.9)
        wait_for_rows(publish, count)
        serve.process.kill()
        serve.finish()
