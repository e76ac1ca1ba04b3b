"""``streameval labels`` sends labels alone, and ``retire`` shares its way of sending."""

import os
import time
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ..support import PATIENCE, all_window


@pytest.fixture
def labels(command, service, producer):
    producer.log_many(id=["a", "b", "c"], y_score=[0.9] * 3)
    producer.flush(PATIENCE)
    return partial(command, "labels", "--to", service.endpoints["ingest"])


def aged(path, seconds):
    os.utime(path, (time.time() - seconds,) * 2)
    return path


def test_an_old_export_sent_again_undoes_no_correction(labels, service, write):
    old = aged(write("order,paid\na,1\nb,1\nc,\n", "old.csv"), 900)
    new = aged(write("order,paid\nb,0\n", "new.csv"), 300)
    results = [
        labels(x, "--column", "id=order", "--column", "y_true=paid") for x in (old, new, old)
    ]
    assert {(each.status, each.err) for each in results} == {(0, "")}
    assert results[0].out.endswith("rows without a label: 1\n")
    assert all_window(service)["confusion"]["counts"] == [[0, 1], [0, 1]]


def test_each_file_of_a_folder_has_its_own_time_and_a_row_s_own_comes_first(
    labels, service, tmp_path
):
    (tmp_path / "days").mkdir()
    for name, label, age, ts in (("1", 1, 300, None), ("2", 0, 900, time.time())):
        path = tmp_path / "days" / f"{name}.parquet"
        times = pa.array([None, ts], pa.float64())
        pq.write_table(pa.table({"id": ["a", "b"], "y_true": [label] * 2, "ts": times}), path)
        aged(path, age)
    assert labels("days").status == 0
    assert all_window(service)["confusion"]["counts"] == [[0, 1], [0, 1]]


def test_retract_takes_back_the_label_of_each_id(labels, service, write):
    assert labels(aged(write("id,y_true\na,1\nb,1\n", "labels.csv"), 60)).status == 0
    assert labels(write("id\na\n", "ids.csv"), "--retract").status == 0
    assert (all_window(service)["n"], all_window(service)["pending"]) == (1, 2)


@pytest.mark.parametrize(
    ("text", "age", "words"),
    [
        ("order,y_true\na,1\n", 0, "name it with --column id=NAME. Its"),
        ("id,y_true\na,1\n,1\n", 0, "a label needs an id"),
        ("id,y_true\na,1\n", -3600, "s ahead of now"),
    ],
)
def test_a_bad_file_sends_nothing(labels, service, write, text, age, words):
    result = labels(aged(write(text, "labels.csv"), age))
    assert (result.status, result.out) == (1, "")
    assert words in result.err
    assert all_window(service)["n"] == 0


def test_retire_fails_for_a_model_that_the_service_lacks(labels, command, service):
    retire = partial(command, "retire", "--to", service.endpoints["ingest"], "default")
    assert retire("default") == (0, "retired model 'default' of stream 'default'\n", "")
    result = retire("v9")
    assert result.status == 1
    assert "no such model" in result.err


@pytest.mark.parametrize(("task", "label"), [("regression", 1.5), ("multiclass", "cat")])
def test_labels_of_any_task_need_no_flag(command, start_service, make_producer, write, task, label):
    service = start_service(task, state=None)
    producer = make_producer(service.endpoints["ingest"], stream="s")
    producer.log(id="007", y_pred=label)
    producer.flush(PATIENCE)
    path = write(f"id,y_true\n007,{label}\n")
    assert command("labels", path, "--stream", "s", "--to", service.endpoints["ingest"]).status == 0
    metrics = all_window(service, "s")["metrics"]
    assert (metrics.get("mae", 0), metrics.get("accuracy", 1)) == (0, 1)
