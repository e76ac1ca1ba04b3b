import pytest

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
