"""Labels in the order of the rows."""

import numpy as np
import pytest
from sklearn.metrics import mean_absolute_error

from ..support import all_window, status_at
from .conftest import parquet


@pytest.fixture
def paired(evaluate, write):
    def paired(log, labels, *flags):
        files = write(log), "--labels", write(labels, "labels.csv")
        return evaluate(*files, "--by-position", *flags, task="regression")

    return paired


def test_the_error_for_files_without_ids_names_the_flag(evaluate, write):
    log, labels = write("y_score\n.9\n"), write("y_true\n1\n", "labels.csv")
    assert "--by-position" in evaluate(log, "--labels", labels).err
    assert evaluate(log, "--by-position").status == 2


def test_rows_are_paired_across_files_and_batches(evaluate, write):
    labels, said = np.random.default_rng(0).integers(0, 1000, (2, 70_000))
    files = (
        write(parquet({"y_pred": said[:66_000]}), "a"),
        write(parquet({"y_pred": said[66_000:]})),
    )
    write("y_true\n" + "\n".join(map(str, labels[:7])) + "\n\n", "labels/0")
    write(parquet({"y_true": labels[7:]}), "labels/1")
    window = evaluate(*files, "--labels", "labels", "--by-position", task="regression").window
    assert window["n"] == 70_000
    assert window["metrics"]["mae"] == pytest.approx(mean_absolute_error(labels, said))


@pytest.mark.parametrize(
    ("predictions", "labels", "n", "told"),
    [
        ("1\n2\n3\n\n", "1\ny_true\n2\n3\n", 3, ""),
        ("1\n2\n3\n", "1\n\n3\n", 2, ""),
        ("1\n2\n3\n", "1\n2\nNA\n", 2, "an empty label: 1"),
        ("1\n2\n3\n", "1\nx\n3\n", 2, "labels.csv, line 3: y_true is 'x'"),
        ("x\n2\n3\n", "1\n2\n3\n", 2, "log.csv, line 2: y_pred is 'x'"),
        ("1\n\n3\n4\n", '1\n2\n""\n4\n', 2, "log.csv, line 3: it has no prediction"),
    ],
)
def test_a_bad_or_blank_row_shifts_no_label(paired, predictions, labels, n, told):
    result = paired(f"y_pred\n{predictions}", f"y_true\n{labels}")
    window = result.snapshots[0]["windows"]["all"]
    assert (window["n"], window["metrics"]["mae"]) == (n, 0)
    assert (told in result.err) if told else not result.err
    assert result.status == ("line" in told)


@pytest.mark.parametrize(
    ("log", "labels", "cause"),
    [
        ("y_pred\n1\n2\n", "y_true\n1\n\n", "rows number 2 and the labels 1"),
        ("y_pred\n1\n", "y_true\n1\n2\n", "rows number 1 and the labels 2"),
        ("y_pred,a\n1\n2,x\n", "y_true\n1\n", "log.csv, line 2: it has 1 cell"),
        ("id,y_pred\na,1\nb,2\n", "id,y_true\nb,2\na,1\n", "both have ids"),
    ],
)
def test_files_that_may_not_line_up_are_refused(paired, log, labels, cause):
    status, out, err = paired(log, labels, "--allow-bad-rows")
    assert (status, out, cause in err) == (1, "", True)


def test_a_partitioned_log_has_no_order(evaluate, write):
    write("y_pred\n1\n", "log/model=a/0")
    assert "partitioned" in evaluate("log", "--labels", write("y_true\n1\n"), "--by-position").err


def test_the_predictions_own_ids_still_show_repeats(paired):
    result = paired("id,y_pred\na,1\na,1\nb,2\n", "y_true\n1\n1\n5\n")
    assert (result.window["n"], result.window["metrics"]["mae"]) == (2, 1.5)


def test_a_replay_sends_each_row_with_its_label(command, write, service):
    flags = write("y_score\n.9\n.8\n"), "--labels", write("y_true\n1\n0\n", "labels.csv")
    result = command("replay", *flags, "--by-position", "--to", service.endpoints["ingest"])
    assert result.out.startswith("sent 2 events")
    status_at(service, 2)
    assert all_window(service, "default", "default")["metrics"]["accuracy"] == 0.5


def test_parts_in_a_shell_s_order_are_refused(evaluate, write):
    parts = [write(f"y_score\n{n % 2}", f"log/part-{n}.csv") for n in range(12)]
    flags = "--labels", write("y_true\n" + "0\n1\n" * 6, "labels.csv"), "--by-position"
    assert "as a shell sorts them" in evaluate(*sorted(parts), *flags).err
    assert evaluate("log", *flags).window["metrics"]["accuracy"] == 1


def test_a_column_on_both_sides_must_be_in_one_order(evaluate, write):
    log = write("user,y_score\na,0.9\nb,0.1")
    flags = "--by-position", "--labels"
    assert "different orders" in evaluate(log, *flags, write("user,y_true\nb,0\na,1", "l.csv")).err
    assert evaluate(log, *flags, write("user,y_true\na,1\nb,0", "l.csv")).window["n"] == 2
