"""A state folder from each release carries on, whether its service was stopped or killed."""

import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from itertools import count
from shutil import copytree

import pytest

from streameval.consumers.service.config import make_config
from streameval.consumers.service.recovery import forget
from streameval.consumers.store import history
from streameval.consumers.store.database import FORMAT
from streameval.monitor import Forget
from tests.consumers.store.support import Run

from .make import LABELS, PETS, WAITING
from .support import assert_snapshot_has

each_folder = pytest.mark.parametrize("ending", ["stopped", "killed"])

DYING = """
import os, sqlite3, sys, time
from pathlib import Path
from streameval.consumers.service.config import make_config
from streameval.consumers.service.durable import DurableStore
from streameval.consumers.store import checkpoints

WRITES = ("BEGIN", "COMMIT", "INSERT", "UPDATE", "DELETE", "PRAGMA user_version =")
left, connect = int(sys.argv[3]), sqlite3.connect

def die(statement):
    global left
    left -= statement.startswith(WRITES)
    if left < 0:
        os._exit(9)

def traced(*arguments, **options):
    connection = connect(*arguments, **options)
    connection.set_trace_callback(die)
    return connection

store = DurableStore(Path(sys.argv[1]), make_config(sys.argv[2]))
sqlite3.connect, checkpoints.TRANSACTION_BYTES = traced, 100_000
store.open()
os._exit(0)
"""


def opened(stored, folder):
    return Run(stored / folder, make_config(stored / "streams.toml"), at=time.time())


def assert_reads(run, expected):
    assert len(expected) == 4
    for name, before in expected.items():
        assert_snapshot_has(run.snapshot(*name.split("/")), before)


def format_of(path):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0]


@each_folder
def test_it_reads_as_it_did_and_its_waiting_ids_still_join(stored, expected, ending):
    with opened(stored, ending) as run:
        assert_reads(run, expected[ending])
        assert [alert["state"] for alert in run.snapshot("fraud", "v1")["alerts"]] == ["firing"]
    assert {format_of(stored / ending / name) for name in ("state.db", "journal.db")} == {FORMAT}
    with opened(stored, ending) as run:
        assert_reads(run, expected[ending])
        for stream, labels in (("fraud", LABELS.tolist()), ("pets", PETS)):
            run.send(*({"stream": stream, "id": at, "y_true": labels[at]} for at in WAITING))
        for snapshot in (run.snapshot("fraud", "v2"), run.snapshot("pets")):
            assert (snapshot["windows"]["all"]["n"], snapshot["counters"]["pending"]) == (400, 0)
        assert snapshot["windows"]["all"]["confusion"]["classes"] == [-1, 1, "cat"]


@pytest.mark.slow
def test_a_crash_at_any_write_of_the_upgrade_loses_nothing(stored, expected):
    for writes in count():
        folder = copytree(stored / "killed", stored / f"after-{writes}")
        arguments = [folder, stored / "streams.toml", str(writes)]
        status = subprocess.run([sys.executable, "-c", DYING, *arguments]).returncode
        with opened(stored, folder) as run:
            assert_reads(run, expected["killed"])
        if status != 9:
            break
    assert (status, writes > 8) == (0, True)


@each_folder
def test_one_stream_can_be_forgotten_before_the_first_start(stored, expected, ending):
    forget(stored / ending, "price", Forget())
    with opened(stored, ending) as run:
        assert list(run.store.intake.monitors) == ["fraud", "pets"]
        assert_snapshot_has(run.snapshot("fraud", "v2"), expected[ending]["fraud/v2"])


@each_folder
def test_the_history_is_kept(stored, expected, ending):
    history.check(stored / ending)
    with closing(history.History(stored / ending, retention=1e9)) as past:
        head = past.read(history.Query("fraud", "v1", "all"))
    [series] = head["series"]
    assert series["metrics"]["auc"][-1] == expected[ending]["fraud/v1"]["metrics"]["auc"]
    assert ([change["state"] for change in head["alerts"]], head["damaged"]) == (["firing"], 0)
    assert format_of(stored / ending / history.FILE) == FORMAT
