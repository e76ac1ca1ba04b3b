import json
import math
import re
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from msgspec.json import decode, encode
from prometheus_client.parser import text_string_to_metric_families

from streameval import Monitor
from streameval.accumulators import TRAITS
from streameval.consumers.web.prometheus import exposition
from streameval.consumers.web.vocabulary import COUNTERS

from ..support import PATIENCE, unused_address, wait_until
from .support import LOOPBACK, MARKUP, TOKEN, fetch

PAGE = (Path(__file__).parents[3] / "docs" / "prometheus.md").read_text()
SCRAPE, RULES, RELABEL = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)
STATUS = {"stalled": None, "started": 1.0, "received": 9, "rejected": 2, "reasons": {"bad_ts": 2}}


def text_of(snapshots):
    return exposition(decode(encode(snapshots)), STATUS).decode()


def samples(text):
    listed = [
        ((each.name.removeprefix("streameval_"), frozenset(each.labels.items())), each.value)
        for family in text_string_to_metric_families(text)
        for each in family.samples
    ]
    values = dict(listed)
    assert len(values) == len(listed), "a series comes twice"
    return lambda name, **labels: values.get((name, frozenset(labels.items())))


@pytest.fixture(scope="module")
def exposed(simulated):
    """Every task, and a model with an awkward name whose metrics are undefined."""
    rule = {"name": MARKUP, "metric": "auc", "below": 0.9, "window": "all", "segment": MARKUP}
    odd = Monitor("binary", MARKUP, ["all"], [MARKUP], alerts=[rule])
    for value in (MARKUP, "b"):
        odd.observe({"model": MARKUP, "y_true": 0, "y_score": 0.1, "tags": {MARKUP: value}}, now=0)
    snapshots = [each for _, rounds in simulated.values() for each in rounds[-1]]
    return text_of(snapshots + odd.snapshots(now=0))


def test_the_values_are_the_snapshot_s(exposed, simulated, task):
    value, snapshot = samples(exposed), simulated[task][1][-1][1]
    names = {"stream": snapshot["stream"], "model": "v2"}
    for name, window in snapshot["windows"].items():
        here = names | {"window": name}
        assert (value("rows", **here), value("pending", **here)) == (
            window["n"],
            window.get("pending"),
        )
        for metric, expected in window["metrics"].items():
            ends = [value(f"{metric}_{end}", **here) for end in ("lower", "upper")]
            assert value(metric, **here) == expected
            interval = None if TRAITS[metric].is_fact else window["intervals"].get(metric)
            assert ends == (interval or [None, None])
            for segment, windows in snapshot["segments"]["country"].items():
                there = here | {"tag": "country", "segment": segment}
                assert value(f"segment_{metric}", **there) == windows[name]["metrics"][metric]
        for each in window.get("per_class", ()):
            assert value("class_recall", **here, **{"class": each["class"]}) == each["recall"]
    alert = names | {"alert": snapshot["alerts"][0]["name"]}
    assert [value("alert_state", state=state, **alert) for state in ("ok", "firing")] == [0, 1]
    comparison = snapshot["comparison"]
    assert value("comparison_verdict", champion="v1", verdict=comparison["verdict"], **names) == 1
    assert value("stream_labels_total", stream=names["stream"]) == snapshot["counters"]["labels"]
    assert (value("events_received_total"), value("rejections_total", reason="bad_ts")) == (9, 2)


def test_an_undefined_metric_is_nan_and_a_name_survives(exposed):
    value, names = samples(exposed), {"stream": MARKUP, "model": MARKUP, "window": "all"}
    assert math.isnan(value("auc", **names))
    assert math.isnan(value("precision_lower", **names))
    assert value("finding", code="few_positives", **names) == 1
    assert value("segment_accuracy", tag=MARKUP, segment=MARKUP, **names) == 1


def test_a_finding_is_its_own_model_s_and_comes_once(simulated):
    v1, v2 = simulated["regression"][1][-1]
    findings = [{"code": "late_labels", "text": text} for text in "ab"]
    snapshots = [v1 | {"findings": findings}, v2 | {"findings": []}]
    value = samples(text_of(snapshots))
    names = {"stream": "delivery", "code": "late_labels"}
    assert [value("model_finding", model=model, **names) for model in ("v1", "v2")] == [1, None]


def test_a_tag_that_no_row_has_carried_has_no_series():
    monitor = Monitor("multiclass", segments=["site"])
    monitor.observe({"id": 1, "y_pred": "a"}, now=0)
    text = text_of(monitor.snapshots(now=0))
    assert samples(text)("pending", stream="default", model="default", window="all") == 1
    assert "segment" not in text


def test_every_counter_has_its_description():
    assert set(COUNTERS) == set(Monitor("binary").counters)


def check(promtool, *arguments, text=None):
    done = subprocess.run(
        [promtool, "check", *arguments], input=text, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_promtool_accepts_the_metrics_and_the_docs(promtool, exposed, tmp_path):
    check(promtool, "metrics", text=exposed)
    (tmp_path / "rules.yml").write_text(RULES)
    (tmp_path / "config.yml").write_text(f"{SCRAPE}{RELABEL}rule_files: [rules.yml]\n")
    check(promtool, "config", tmp_path / "config.yml")
    for name in re.findall(r"streameval_[a-z]\w+", RULES):
        assert f"# TYPE {name} " in exposed


@pytest.mark.slow
def test_prometheus_scrapes_a_service_and_forwards_its_alert(
    prometheus, start_service, make_producer, cleanup, tmp_path
):
    rule = {"name": "low", "metric": "accuracy", "below": 0.9, "window": "all"}
    service = start_service(http=LOOPBACK, http_token=TOKEN, segments=["site"], alerts=[rule])
    producer = make_producer(service.endpoints["ingest"], model=MARKUP)
    producer.log_many(
        y_true=[1, 1, 1, 0] * 50, y_score=[0.9] * 200, tags={"site": ["a", "b"] * 100}
    )
    producer.flush(PATIENCE)

    target = service.endpoints["http"].removeprefix("http://")
    (tmp_path / "token").write_text(TOKEN)
    (tmp_path / "rules.yml").write_text(RULES)
    (tmp_path / "config.yml").write_text(
        SCRAPE.replace("127.0.0.1:5580", target).replace("15s", "2s")
        + "    authorization: {credentials_file: token}\n"
        + "rule_files: [rules.yml]\nglobal: {evaluation_interval: 250ms}\n"
    )
    address = unused_address()
    flags = (
        "--config.file=config.yml",
        "--storage.tsdb.path=data",
        f"--web.listen-address={address}",
    )
    process = cleanup.enter_context(subprocess.Popen([prometheus, *flags], cwd=tmp_path))
    cleanup.callback(process.kill)

    def query(expression):
        assert process.poll() is None
        with suppress(OSError, AssertionError):  # It is still starting.
            return fetch(f"http://{address}", "/api/v1/query", query=expression)["data"]["result"]

    [alert] = wait_until(lambda: query('ALERTS{alertname="ModelAlert", alertstate="firing"}'))
    assert alert["metric"]["model"] == MARKUP
    for expression, expected in {
        f'streameval_accuracy{{window="all", model={json.dumps(MARKUP)}}}': "0.75",
        'streameval_segment_accuracy{window="all", segment="b"}': "0.5",
        'streameval_npv{window="all"}': "NaN",
        "streameval_events_received_total": "200",
        "streameval_intake_up": "1",
    }.items():
        assert [each["value"][1] for each in query(expression)] == [expected]
