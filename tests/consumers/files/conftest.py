import json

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


@pytest.fixture
def evaluate(command, write):  # noqa: F811
    def evaluate(*arguments, task="binary"):
        return command("evaluate", "--task", task, "--json", *arguments)

    return evaluate
