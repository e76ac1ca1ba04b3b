"""State files that are old, new, copied or damaged."""

import random
import shutil

import pytest

from streameval.consumers.service.intake import Intake
from streameval.consumers.store import StateError
from streameval.consumers.store.backup import back_up
from tests.marks import slow

from . import sample
from .sample import CONFIG
from .support import START, Run, contents, execute

LATER = START + 10


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """The files of a service that is running, those that it leaves on closing, and its numbers."""
    folder = tmp_path_factory.mktemp("state")
    run = sample.fill(folder)
    killed, numbers = contents(folder), run.numbers()
    run.crash()
    return {"killed": killed, "closed": contents(folder), "numbers": numbers}


def lay_out(folder, files):
    shutil.rmtree(folder)
    folder.mkdir()
    for name, data in files.items():
        (folder / name).write_bytes(data)


def numbers_in(folder):
    run = Run(folder, CONFIG, at=LATER)
    try:
        return run.numbers()
    finally:
        run.crash()


def assert_refused(folder, cause):
    before = contents(folder)
    with pytest.raises(StateError, match=cause) as error:
        Run(folder, CONFIG, at=LATER)
    assert str(folder) in str(error.value)
    assert contents(folder) == before


def test_a_checkpoint_and_every_kind_of_entry_after_it_are_read(tmp_path, stored):
    lay_out(tmp_path, stored["killed"])
    with Run(tmp_path, CONFIG, at=START + 1000) as run:
        assert run.send_batch(2, {"stream": "price", "y_true": 0, "y_pred": 99}).acknowledged == 2
        run.send({"stream": "fraud", "id": 3, "y_true": 0})
        run.send({"stream": "animals", "id": 1, "y_true": "cat"})
        fraud, animals, price = map(run.snapshot, CONFIG.streams)
        status = run.store.intake.status()
    assert fraud["windows"]["1h"]["confusion"]["counts"] == [[1, 1], [0, 1]]
    assert fraud["segments"]["country"]["FR"]["1000"]["metrics"]["auc"] == 1
    assert animals["windows"]["2"]["confusion"]["counts"] == [[1, 0], [1, 0]]
    assert price["windows"]["all"]["metrics"]["mse"] == 5
    assert status["received"] == 12
    assert status["reasons"] == {"unknown_stream": 1, "connection_dropped": 1}


@pytest.mark.parametrize("name", ["state.db", "journal.db"])
def test_a_newer_format_is_refused(tmp_path, stored, name):
    lay_out(tmp_path, stored["closed"])
    execute(tmp_path / name, "PRAGMA user_version = 3")
    assert_refused(tmp_path, "format 3, and this streameval reads format 2: upgrade")


@pytest.mark.parametrize("kind", ["killed", "closed"])
@pytest.mark.parametrize("name", ["state.db", "journal.db"])
@pytest.mark.parametrize("data", [None, b"", b"some other file" * 100])
def test_a_missing_empty_or_foreign_file_is_refused(tmp_path, stored, kind, name, data):
    files = stored[kind] | {name: data}
    lay_out(tmp_path, {name: data for name, data in files.items() if data is not None})
    assert_refused(tmp_path, "is damaged")


@pytest.mark.parametrize("keep", [None, 0, 20, -1])
def test_losing_the_end_of_sqlites_log_does_not_go_unnoticed(tmp_path, stored, keep):
    lay_out(tmp_path, stored["killed"])
    log = tmp_path / "journal.db-wal"
    log.unlink() if keep is None else log.write_bytes(log.read_bytes()[:keep])
    assert_refused(tmp_path, "journal.mark shows that there were")
    (tmp_path / "journal.mark").unlink()
    assert numbers_in(tmp_path)[0]["received"] < stored["numbers"][0]["received"]


@pytest.mark.parametrize("name", ["state.db", "journal.db"])
@pytest.mark.parametrize("kept", [0, 10, 32, 100, "zeros"])
def test_a_crash_in_the_first_write_to_sqlites_log_is_no_damage(tmp_path, stored, name, kept):
    log = bytes(20_000) if kept == "zeros" else stored["killed"]["journal.db-wal"][:kept]
    lay_out(tmp_path, stored["closed"] | {f"{name}-wal": log, f"{name}-shm": b""})
    assert numbers_in(tmp_path) == stored["numbers"]


@pytest.mark.parametrize(
    ("name", "statement"),
    [
        ("journal.db", "DELETE FROM journal WHERE last = (SELECT min(last) FROM journal)"),
        ("journal.db", "UPDATE journal SET last = last + 100"),
        ("journal.db", "UPDATE journal SET entries = 5"),
        ("journal.db", "DROP TABLE journal"),
        ("state.db", "DELETE FROM head"),
        ("state.db", "DELETE FROM parts WHERE id = (SELECT max(id) FROM parts)"),
        ("state.db", "UPDATE parts SET data = zeroblob(length(data)) WHERE length(data) > 500"),
        ("state.db", "PRAGMA application_id = 0"),
    ],
)
def test_a_change_that_sqlite_sees_nothing_wrong_with_is_refused(tmp_path, stored, name, statement):
    lay_out(tmp_path, stored["closed"])
    execute(tmp_path / name, statement)
    assert_refused(tmp_path, "is damaged")


def test_a_journal_that_cannot_be_replayed_is_kept(tmp_path, stored, monkeypatch):
    lay_out(tmp_path, stored["killed"])
    monkeypatch.setattr(Intake, "take", lambda *_: 1 / 0)
    assert_refused(tmp_path, "cannot load .* division by zero")


def test_a_backup_holds_what_is_only_in_the_journal(tmp_path):
    with sample.fill(tmp_path / "state") as run:
        run.send({"stream": "price", "y_true": 1, "y_pred": 2})
        expected = run.numbers()
        run.store.flush()
        back_up(tmp_path / "state", tmp_path / "backup")
    assert numbers_in(tmp_path / "backup") == expected


def damage(rng, data):
    if rng.random() < 0.15:
        return data[: rng.randrange(len(data))]
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 4])):
        at = rng.randrange(min(len(data), rng.choice([120, len(data), len(data)])))
        # Most of these files is zeros, which the first try is likely to hit.
        at = len(data) - len(data[at:].lstrip(b"\0")) + rng.randrange(8) if at > 120 else at
        data[at % len(data)] ^= rng.randrange(1, 256)
    return bytes(data)


@pytest.mark.parametrize("kind", ["killed", "closed"])
@pytest.mark.parametrize("rounds", [30, slow(120)])
def test_damaged_files_give_the_right_numbers_or_are_refused_untouched(
    tmp_path, stored, kind, rounds
):
    rng, refused = random.Random(0), 0
    names = sorted(name for name, data in stored[kind].items() if data)
    for _ in range(rounds):
        name = rng.choice(names)
        files = stored[kind] | {name: damage(rng, stored[kind][name])}
        lay_out(tmp_path, files)
        try:
            assert numbers_in(tmp_path) == stored["numbers"]
        except StateError:
            refused += 1
            assert contents(tmp_path) == files
    assert refused > rounds / 6
