import json
import sys
from typing import NamedTuple

import pytest

from streameval.consumers.cli import main


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def snapshots(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def window(self):
        """That of the only model, after a run that found nothing wrong."""
        assert (self.status, self.err) == (0, "")
        [snapshot] = self.snapshots
        return snapshot["windows"]["all"]


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a file in the working folder, and returns its name."""
    monkeypatch.chdir(tmp_path)

    def write(content, name="log.csv"):
        if isinstance(content, list):
            content = "".join(f"{json.dumps(event)}\n" for event in content)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    return write


@pytest.fixture
def command(monkeypatch, capsys, write):
    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["streameval", *map(str, arguments)])
        monkeypatch.setattr("signal.signal", lambda *_: None)
        with pytest.raises(SystemExit) as ended:
            main()
        return Result(ended.value.code or 0, *capsys.readouterr())

    return command


@pytest.fixture
def evaluate(command):
    return lambda *arguments, task="binary": command(
        "evaluate", "--task", task, "--json", *arguments
    )
