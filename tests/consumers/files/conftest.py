import json

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ..cli.conftest import command  # noqa: F401


def parquet(columns):
    pq.write_table(pa.table(columns), sink := pa.BufferOutputStream())
    return sink.getvalue().to_pybytes()


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a file in the working folder, and returns its name."""
    monkeypatch.chdir(tmp_path)

    def write(content, name="log.csv"):
        if isinstance(content, list):
            content = "".join(f"{json.dumps(event)}\n" for event in content)
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    return write


@pytest.fixture(scope="module")
def connect_again(tmp_path_factory):
    """Like ``duckdb.connect``, but equal settings share a database: a start is a third of a run.

    Each run still has a connection of its own, and with it its own temporary tables.
    """
    connect, databases = duckdb.connect, {}
    spill = {"temp_directory": str(tmp_path_factory.mktemp("spill"))}

    def connect_again(config):
        if (key := repr(config | spill)) not in databases:
            databases[key] = connect(config=config | spill)
        return databases[key].cursor()

    yield connect_again
    for database in databases.values():
        database.close()


@pytest.fixture
def evaluate(command, write, connect_again, monkeypatch):  # noqa: F811
    def evaluate(*arguments, task="binary"):
        with monkeypatch.context() as patch:
            patch.setattr(duckdb, "connect", connect_again)
            return command("evaluate", "--task", task, "--json", *arguments)

    return evaluate
