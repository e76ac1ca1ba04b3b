import pytest

from ..service.receiver import Receiver
from ..service.test_webhooks import status_when
from ..store.support import Run, contents, settings
from ..support import HIT

CONFIG = settings(windows=["5", "1h", "all"], segments=["country"])


@pytest.fixture
def folder(tmp_path):
    """Holds two streams of two models, in the journal only, and a prediction that waits."""
    run = Run(tmp_path / "streameval-state", CONFIG)
    for stream in "ab":
        for model in ("v1", "v2"):
            names = {"stream": stream, "model": model, "tags": {"country": "FR"}}
            run.send(HIT | names, {"id": 1, "y_score": 0.5} | names)
    run.crash()
    return tmp_path / "streameval-state"


def test_a_forgotten_stream_may_come_back_with_another_meaning(command, folder):
    for stream in "ab":
        done = f"forgot all of stream '{stream}' in ./streameval-state\n"
        assert command("forget", stream) == (0, done, "")
    with Run(folder, settings("regression")) as after:
        assert after.store.intake.status()["streams"] == []


def test_a_model_goes_with_its_waiting_predictions(command, folder):
    done = "forgot model 'v1' of stream 'a' in ./streameval-state\n"
    assert command("forget", "a", "v1") == (0, done, "")
    with Run(folder, CONFIG) as after:
        after.send({"stream": "a", "id": 1, "y_true": 1})
        assert after.store.intake.monitors["a"].models == ["v2"]
        assert (after.rows("a", "v2")["all"], after.rows("b", "v1")["all"]) == (2, 1)


def test_a_window_or_segment_that_is_still_configured_starts_again(command, folder):
    flags = "--window", "5", "--segment", "country", "--state", folder
    assert command("forget", "a", *flags)[0] == 0
    for _ in range(2):
        with Run(folder, CONFIG) as after:
            assert after.rows("a", "v1") == {"5": 0, "1h": 1, "all": 1}
            assert after.snapshot("a", "v1")["segments"] == {"country": {}}
            assert after.rows("b", "v1")["5"] == 1


@pytest.mark.parametrize(
    ("what", "ended"),
    [
        ([], ["v1 of_all", "v1 of_shop", "v2 of_all", "v2 of_shop"]),
        (["v1"], ["v1 of_all", "v1 of_shop"]),
        (["--window", "50"], ["v1 of_shop", "v2 of_shop"]),
        (["--segment", "shop"], ["v1 of_shop", "v2 of_shop"]),
    ],
)
def test_a_firing_alert_that_goes_has_one_last_change_at_the_next_start(
    command, start_service, make_producer, cleanup, tmp_path, what, ended
):
    receiver, low = cleanup.enter_context(Receiver()), {"metric": "accuracy", "below": 0.9}
    rules = [low | {"name": "of_all", "window": "all"}]
    rules += [low | {"name": "of_shop", "window": 50, "segment": "shop"}]
    options = {"windows": [50, "all"], "segments": ["shop"], "alerts": rules}
    options |= {"state": tmp_path / "streameval-state", "webhook": receiver.url}
    service = start_service(**options)
    misses = {"y_true": [1] * 100, "y_pred": [0] * 100, "tags": {"shop": "a"}}
    make_producer(service.endpoints["ingest"]).log_many(model=["v1", "v2"] * 50, **misses)
    receiver.expect(4)
    service.stop()
    assert command("forget", "default", *what).status == 0
    for _ in range(2):
        service = start_service(**options)
        status_when(service, lambda webhooks: not webhooks["waiting"])
        service.stop()
    last = receiver.taken[4:]
    assert sorted(f"{each['model']} {each['name']}" for each in last) == ended
    assert {(each["was"], each["state"], each["value"]) for each in last} == {
        ("firing", "ok", None)
    }
    assert all("forgotten" in each["text"] for each in last)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["c"], 1, "no stream 'c' to forget among ['a', 'b']"),
        (["a", ""], 1, "no model '' to forget among ['v1', 'v2']"),
        (["a", "--window", "5", "--window", "7d"], 1, "no window '7d'"),
        (["a", "v1", "--window", "5"], 2, "every model"),
        (["a", "--state", "elsewhere"], 1, "there is no state in"),
    ],
)
def test_a_slip_deletes_nothing(command, folder, arguments, status, cause):
    before = contents(folder)
    ended, out, err = command("forget", *arguments)
    assert (ended, out, err.count("\n")) == (status, "", 1)
    assert cause in err
    assert (list(folder.parent.iterdir()), contents(folder)) == ([folder], before)


def test_it_is_refused_beside_a_running_service(command, folder):
    with Run(folder, CONFIG):
        status, _, err = command("forget", "a")
    assert status == 1
    assert "in use by a running streameval" in err
