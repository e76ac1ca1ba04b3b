"""Settings from the environment, and backups."""

import stat

import pytest

from streameval.consumers import Producer, Subscriber
from streameval.consumers.cli.commands import serve
from streameval.consumers.store import backup
from streameval.consumers.transport.keys import create_pair

from ..store import sample
from ..store.support import Run, contents
from ..support import HIT, PATIENCE


def test_the_flags_of_serve_come_from_variables_unless_given(command, monkeypatch, tmp_path):
    seen = {}

    def service(task, **options):
        seen.update(options, task=task)
        raise ValueError("enough")

    monkeypatch.setattr(serve, "Service", service)
    (tmp_path / "token").write_text("secret\n")
    for name, value in {
        "TASK": "binary",
        "WINDOW": "100 1h",
        "THRESHOLD": "0.7",
        "MAX_IDS": "5",
        "HTTP_WRITE": "1",
        "INSECURE": "false",
        "HTTP_WRITE_TOKEN_FILE": "token",
        "WEBHOOK": "http://localhost/hook",
        "PULL": "",
    }.items():
        monkeypatch.setenv(f"STREAMEVAL_{name}", value)
    command("serve", "--threshold", "0.9")
    expected = {"task": "binary", "windows": ["100", "1h"], "threshold": 0.9, "max_ids": 5}
    expected |= {"http_write": True, "insecure": False, "http_write_token": "secret", "pull": None}
    assert seen.items() >= (expected | {"webhook": "http://localhost/hook"}).items()


def test_clients_find_their_service_and_keys(start_service, command, monkeypatch, tmp_path):
    own, client = (create_pair(str(tmp_path / name / name)) for name in ("service", "client"))
    service = start_service(key=own[0], allow=tmp_path / "client")
    monkeypatch.setenv("STREAMEVAL_PRODUCER_ENDPOINT", service.endpoints["ingest"])
    monkeypatch.setenv("STREAMEVAL_SUBSCRIBER_ENDPOINT", service.endpoints["publish"])
    monkeypatch.setenv("STREAMEVAL_CLIENT_KEY", str(client[0]))
    monkeypatch.setenv("STREAMEVAL_SERVER_KEY", str(own[1]))
    for default in ("producer.INGEST_ENDPOINT", "subscriber.PUBLISH_ENDPOINT"):
        monkeypatch.setattr(f"streameval.consumers.client.{default}", "never to be used")
    with Producer() as producer:
        producer.log(**HIT)
        producer.flush(PATIENCE)
    (tmp_path / "log.csv").write_text("y_true,y_score\n1,0.9\n")
    assert command("replay", "log.csv").status == 0
    with Subscriber(timeout=PATIENCE) as snapshots:
        next(each for each in snapshots if each["windows"]["all"]["n"] == 2)


def test_a_backup_is_whole_though_the_service_moves_on(command, monkeypatch, tmp_path):
    def copy(source, target, copy=backup._copy):
        copy(source, target)
        if source.name != "state.db":
            run.send({"stream": "price", "y_true": 1, "y_pred": 2})
            run.checkpoint()

    monkeypatch.setattr(backup, "_copy", copy)
    monkeypatch.setenv("STREAMEVAL_STATE", str(tmp_path / "state"))
    with sample.fill(tmp_path / "state") as run:
        assert command("backup", "copy").status == 0
        expected = run.rows("price", run.store.intake.monitors["price"].models[0])
        config, counts = run.store._start.config, run.store.intake.status()
    modes = {stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "copy").iterdir()}
    assert modes == {0o600}
    with Run(tmp_path / "copy", config, at=run.time) as restored:
        assert restored.store.intake.status() == counts
        assert restored.rows("price", restored.store.intake.monitors["price"].models[0]) == expected


@pytest.mark.parametrize("trouble", ["there is no state", "is not empty", "cannot back up"])
def test_a_backup_that_fails_says_why_and_leaves_nothing(command, tmp_path, trouble):
    (copy := tmp_path / "copy").mkdir()
    if trouble != "there is no state":
        with Run(tmp_path / "state") as run:
            run.send(HIT)
        (tmp_path / "state" / "journal.mark").write_bytes(b"%020d %020d\n" % (99, 99))
    if trouble == "is not empty":
        (copy / "state.db").write_text("an earlier backup")
    before = contents(copy)
    result = command("backup", copy, "--state", "state")
    assert (result.status, trouble in result.err, contents(copy)) == (1, True, before)
