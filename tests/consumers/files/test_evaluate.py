"""What ``evaluate`` prints, writes and exits with."""

import gzip
import os
import signal
import subprocess
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics

from streameval.consumers.cli.commands.gate import Requirement
from streameval.consumers.files.workspace import workspace

LOG = "ts,y_true,y_score,shop\n" + "".join(
    f"2026-03-0{day}T12:00Z,{row}\n"
    for day, row in [(1, "0,0.1,a"), (3, "0,0.6,a"), (3, "1,0.4,b"), (1, "1,0.9,b")]
)
PROGRAM = [sys.executable, "-m", "streameval.consumers.cli", "evaluate", "--task", "binary", "-"]


def test_a_weighted_log_of_several_batches_agrees_with_scikit_learn(evaluate, write):
    rng = np.random.default_rng(0)
    scores, weights = rng.integers(1, 1000, 70_000) / 1000, rng.integers(1, 4, 70_000)
    labels = rng.random(70_000) < scores
    rows = "".join(map("{},{},{}\n".format, labels, scores, weights))
    ours = evaluate(write(f"y_true,y_score,weight\n{rows}"), "--threshold", 0.3).window["metrics"]
    for name, peer, given in [
        ("auc", metrics.roc_auc_score, scores),
        ("log_loss", metrics.log_loss, scores),
        ("f1", metrics.f1_score, scores >= 0.3),
    ]:
        assert ours[name] == pytest.approx(peer(labels, given, sample_weight=weights), rel=1e-12)


def test_periods_of_time_and_of_rows(evaluate, write):
    def periods(every):
        *parts, whole = evaluate(write(LOG), "--every", every).snapshots
        assert whole["windows"]["all"]["n"] == 4
        windows = [part["windows"][every] for part in parts]
        return [(w["start"], w["end"], w["n"], w["metrics"]["accuracy"]) for w in windows]

    march, day = 1772323200, 86400
    assert periods("1d") == [(march, march + day, 2, 1), (march + 2 * day, march + 3 * day, 2, 0)]
    assert periods("3") == [(0, 3, 3, 1 / 3), (3, 4, 1, 1)]


@pytest.mark.parametrize(
    ("every", "zone", "starts"),
    [
        ("1w", "UTC", ["2026-02-23T00:00+00", "2026-03-02T00:00+00"]),
        ("7d", "UTC", ["2026-02-23T00:00+00", "2026-03-02T00:00+00"]),
        ("1mo", "America/New_York", ["2026-03-01T00:00-05"]),
        ("1d", "Pacific/Auckland", ["2026-03-02T00:00+13", "2026-03-04T00:00+13"]),
    ],
)
def test_periods_follow_the_calendar_of_a_zone(evaluate, write, every, zone, starts):
    *parts, _ = evaluate(write(LOG), "--every", every, "--timezone", zone).snapshots
    expected = [datetime.fromisoformat(start).timestamp() for start in starts]
    assert [part["windows"][every]["start"] for part in parts] == expected


def test_each_period_has_its_segments(evaluate, write):
    *parts, _ = evaluate(write(LOG), "--every", "1d", "--segment", "shop").snapshots
    accuracies = [
        {shop: each["1d"]["metrics"]["accuracy"] for shop, each in part["segments"]["shop"].items()}
        for part in parts
    ]
    assert accuracies == [{"a": 1, "b": 1}, {"a": 0, "b": 0}]


def test_a_label_can_be_taken_back(evaluate, write):
    labels = write("id,y_true,retract\n1,1,\n2,1,\n2,,TRUE\n", "labels.csv")
    [snapshot] = evaluate(write("id,y_score\n1,0.9\n2,0.1\n"), "--labels", labels).snapshots
    window = snapshot["windows"]["all"]
    assert (window["n"], window["pending"], snapshot["counters"]["retracted"]) == (1, 1, 1)


def test_a_program_sees_how_many_rows_were_bad(evaluate, write):
    assert evaluate(write(LOG)).snapshots[0]["status"]["rejected"] == 0
    result = evaluate(write(LOG + "1,1,oops,a\n1,1\n"), "--allow-bad-rows", "--every", 3)
    status = {"received": 6, "rejected": 2, "reasons": {"bad_y_score": 1, "unreadable": 1}}
    assert [each["status"] for each in result.snapshots] == [status] * 3


def test_an_interrupted_report_does_not_pass_for_a_whole_one(evaluate, write, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(
        sys.modules["streameval.consumers.cli.commands.evaluate"], "print_json", interrupt
    )
    assert evaluate(write(LOG)).status == 130


def test_too_many_periods_are_refused(evaluate, write):
    log = write("y_true,y_pred\n" + "1,1\n" * 10_001)
    assert "choose a longer one" in evaluate(log, "--every", 1).err


def test_the_report_has_each_part(command, write):
    flags = "--task binary --segment shop --every 1d"
    status, out, _ = command("evaluate", write(LOG), *flags.split())
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert status == 0
    for start in (
        *("model default binary · 4 rows", "! The number of positives is 2", "auc 0.7500 0."),
        *(
            "0 1 1",
            "best threshold 0.9: recall 0.5000 specificity 1.0000",
            "shop rows",
            "a 2 0.5000",
            "2026-03-03 2 0.0",
        ),
    ):
        assert any(line.startswith(start) for line in lines), start


def test_names_from_a_file_stay_text_in_the_terminal_and_the_page(command, write):
    name = "[red]</script><b>\x1b[2J"
    events = [{"model": name, "y_true": name, "y_pred": name, "shop": name}]
    log = write([*events, events[0] | {"weight": name}], "\x1b.jsonl")
    flags = "--task multiclass --segment shop --every 1 --html out.html --require n>0"
    _, out, err = command("evaluate", log, *flags.split())
    assert "\x1b" not in out + err
    assert out.count(r"[red]</script><b>\x1b[2J") == 4
    page = Path("out.html").read_text()
    assert "</script><b>" not in page
    assert r"[red]\u003c/script>" in page


@pytest.mark.parametrize(
    ("extra", "requirement", "status", "words"),
    [
        ("", "auc>=0.75", 0, "met auc>=0.75"),
        ("", "auc > 0.75", 3, "FAILED auc>0.75: 0.75"),
        ("", "n>=5", 3, "FAILED"),
        ("1,1,7,a\n", "log_loss<9", 3, "undefined"),
        ("1,1,oops,a\n", "auc>=0.5", 1, "bad rows"),
        ("1,1,oops,a\n", "auc>=0.9", 1, "bad rows"),
        ("", "mae<1", 2, "expected one of"),
        ("", "auc", 2, "in quotes"),
    ],
)
def test_the_gate(evaluate, write, extra, requirement, status, words):
    result = evaluate(write(LOG + extra), "--require", requirement)
    assert result.status == status
    assert words in result.err


def test_every_model_must_pass(evaluate, write):
    log = write("model,y_true,y_pred\nbad,1,0\ngood,1,1\n")
    assert evaluate(log, "--require", "accuracy>0.5").status == 3


def test_an_auc_must_pass_with_all_of_its_bound():
    window = {"findings": [], "metrics": {"auc": 0.91, "auc_error": 0.02}}
    assert Requirement.parse("auc>=0.9", "binary").judge(window) == (False, "0.91 ± 0.02")


@pytest.mark.parametrize(
    "flags",
    [
        *("--column label=x", "--column y_true", "--every all", "--decimal x", "--time-format x"),
        *("--encoding x", "--html log.csv", "--label-column id=x", "--classes a,b,c", "- -"),
    ],
)
def test_a_bad_flag(evaluate, write, flags):
    status, out, err = evaluate(write(LOG), *flags.split())
    assert (status, out, err.count("\n")) == (2, "", 1)


def test_duckdb_fetches_no_extension_and_spills_to_a_private_folder():
    with workspace() as space:
        settings = dict(space.db.execute("SELECT name, value FROM duckdb_settings()").fetchall())
        folder = Path(settings["temp_directory"]).parent
        assert folder.stat().st_mode & 0o777 == 0o700
    assert settings["autoinstall_known_extensions"] == "false"
    assert settings["autoload_known_extensions"] == "false"
    assert not folder.exists()


def test_standard_input_is_read_and_a_closed_output_does_not_open_the_gate(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [*PROGRAM, "--require", "auc>0.9"],
        input=gzip.compress(LOG.encode()),
        stdout=writer,
        stderr=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(tmp_path)},
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (3, b"FAILED auc>0.9: 0.75 for default\n")
    assert list(tmp_path.iterdir()) == []


def test_a_stopped_run_fails_and_leaves_nothing(tmp_path):
    env = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(PROGRAM, stdin=subprocess.PIPE, env=env) as process:
        while process.poll() is None and not list(tmp_path.glob("*/file0")):
            time.sleep(0.02)
        process.send_signal(signal.SIGTERM)
    assert process.returncode == 130
    assert list(tmp_path.iterdir()) == []


def test_an_auc_of_only_some_rows_does_not_pass_the_gate(evaluate, write):
    log = write("y_true,y_pred,y_score\n1,1,0.9\n0,0,0.1\n1,0,\n")
    result = evaluate(log, "--require", "auc>=0.9")
    assert result.status == 3
    assert "some rows have no score" in result.err


@pytest.mark.parametrize("every", [[], ["--every", "1d"], ["--every", "1"]])
def test_a_log_with_times_makes_a_page(command, write, task, every):
    log = write("y_true,y_pred,ts\n1,1,2026-12-01\n0,1,2026-12-02\n")
    status, _, err = command("evaluate", log, "--task", task, "--html", "out.html", *every)
    assert (status, err) == (0, "")
    latest = datetime(2026, 12, 2, tzinfo=UTC).timestamp()
    assert f'"time":{latest}' in Path("out.html").read_text()
