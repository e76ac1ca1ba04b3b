"""Streams declared in a TOML file."""

import inspect
import re
from datetime import timedelta
from pathlib import Path

import pytest

from streameval import Monitor
from streameval.consumers import DeliveryError, Service
from streameval.consumers.service.config import make_config

from ..support import HIT, PATIENCE, latest_windows

TWO_STREAMS = """
max_ids = 2

[streams.fraud]
task = "binary"
threshold = 0.95
windows = [100, "all"]

[streams."prix moyen €"]
task = "regression"
"""


@pytest.fixture
def write(tmp_path):
    def write(text, encoding="utf-8"):
        (path := tmp_path / "streams.toml").write_bytes(text.encode(encoding))
        return path

    return write


def test_each_stream_has_its_own_settings(write, start_service, make_producer):
    service = start_service(None, config=write(TWO_STREAMS))
    producer = make_producer(service.endpoints["ingest"])
    producer.log(stream="fraud", y_true=1, y_score=0.9)
    producer.log(stream="prix moyen €", y_true=1, y_pred=4)
    fraud = latest_windows(service, "fraud")
    assert (list(fraud), fraud["100"]["metrics"]["fn"]) == (["100", "all"], 1)
    assert latest_windows(service, "prix moyen €")["1h"]["metrics"]["mae"] == 3


def test_an_undeclared_stream_is_refused(write, start_service, make_producer):
    service = start_service(None, config=write(TWO_STREAMS))
    producer = make_producer(service.endpoints["ingest"])
    producer.log_many(stream=["fraud", "frad", None], **{k: [v] * 3 for k, v in HIT.items()})
    with pytest.raises(DeliveryError, match="'frad' is not in the config file, only 'fraud'") as e:
        producer.flush(PATIENCE)
    assert e.value.reasons == {"unknown_stream": 2}


def test_max_ids_is_the_services_and_an_argument_overrides_it(write):
    assert make_config(write(TWO_STREAMS)).max_ids == 2
    assert make_config(write(TWO_STREAMS), max_ids=5).max_ids == 5


def test_a_file_from_windows_reads_the_same(write):
    expected = make_config(write(TWO_STREAMS))
    assert make_config(write(TWO_STREAMS.replace("\n", "\r\n"), "utf-8-sig")) == expected
    with pytest.raises(ValueError, match="not UTF-8"):
        make_config(write(TWO_STREAMS, "utf-16"))


def test_the_spelling_of_a_setting_does_not_matter():
    plain = make_config(None, task="binary", segments=["a"], settle_after="1h")
    assert plain == make_config(
        None, task="binary", segments=iter("a"), settle_after=timedelta(hours=1), threshold=0.5
    )


def test_alerts_and_a_champion_are_kept(write):
    rule = "[[streams.s.alerts]]\nname = 'low'\nmetric = 'auc'\nbelow = 0.8\nfor = '5m'"
    config = make_config(write(f"[streams.s]\ntask = 'binary'\nchampion = 'v1'\n{rule}"))
    monitor = Monitor.of(config.streams["s"])
    monitor.observe(HIT, now=0)
    assert config.streams["s"].champion == "v1"
    assert [alert["name"] for alert in monitor.snapshot("default", 0)["alerts"]] == ["low"]


def test_the_manual_has_every_key_and_its_example_is_read(write):
    docs = Path(__file__).parents[3] / "docs"
    manual, settings = ((docs / page).read_text() for page in ("operations.md", "windows.md"))
    config = make_config(write(re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1]))
    assert list(config.streams) == ["fraud", "clicks"]
    keys = inspect.signature(Monitor).parameters.keys() - {"stream"}
    assert [key for key in keys if f"`{key}`" not in settings] == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "declares no stream"),
        ("streams = 5", "declares no stream"),
        ("[stream.s]", "unknown key 'stream': did you mean streams?"),
        ("[streams]\ntask = 'binary'", "stream 'task': expected a [streams.NAME] table"),
        ("[streams.s]", "stream 's': task is missing"),
        ("[streams.'']\ntask = 'binary'", "its name"),
        ("[streams.s]\ntask = 'ranking'", "task is 'ranking'"),
        ("[streams.s]\ntask = ['binary']", "task is"),
        ("[streams.s]\ntask = binary", "line 2"),
        ("max_ids = 1e6\n[streams.s]\ntask = 'binary'", "max_ids is"),
        ("a = " + "[" * 5000, "nested too deeply"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_file_is_refused_with_its_path_and_the_cause(write, text, cause):
    with pytest.raises(ValueError, match=r"streams\.toml: ") as error:
        Service(config=write(text))
    assert cause in str(error.value)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("window = ['1h']", "unknown key 'window': did you mean windows?"),
        ("colour = 1", "unknown key 'colour': expected task, windows"),
        ("max_ids = 5", "top of the file"),
        ("windows = '1h'", "windows"),
        ("windows = ['soon']", "'soon'"),
        ("windows = {all = true}", "windows"),
        ("segments = [5]", "segments"),
        ("threshold = '0.5'", "threshold"),
        ("threshold = nan", "threshold"),
        ("classes = 5", "classes"),
        ("classes = 'ab'", "classes"),
        ("classes = [[1], 2]", "classes"),
        ("label_timeout = 2027-01-01", "label_timeout"),
        ("settle_after = true", "settle_after"),
        ("default_label = 0", "label_timeout"),
        ("default_label = [0]\nlabel_timeout = '1h'", "default_label"),
        ("max_models = 0", "max_models"),
    ],
)
def test_a_bad_key_or_value_is_named_with_its_stream(write, line, cause):
    with pytest.raises(ValueError, match="stream 'fraud': ") as error:
        Service(config=write(f"[streams.fraud]\ntask = 'binary'\n{line}"))
    assert cause in str(error.value)


@pytest.mark.parametrize("extra", [{"task": "binary"}, {"windows": ["1h"]}, {"max_streams": 5}])
def test_a_setting_beside_a_file_is_refused_rather_than_ignored(write, extra):
    with pytest.raises(ValueError, match=next(iter(extra))):
        Service(config=write(TWO_STREAMS), **extra)


def test_a_task_or_a_readable_file_is_needed(tmp_path):
    with pytest.raises(ValueError, match=r"task .* or a config file"):
        Service()
    with pytest.raises(ValueError, match=r"absent\.toml: No such file"):
        Service(config=tmp_path / "absent.toml")
