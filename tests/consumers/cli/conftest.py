import json
import os
import queue
import re
import subprocess
import sys
import threading
import time
from functools import cache
from typing import NamedTuple

import pytest
import typer

from streameval.consumers.cli import main

PATIENCE = 60

parser_of = cache(typer.main.get_command)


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


class Command:
    """``streameval`` in a process of its own."""

    def __init__(self, arguments, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.process = subprocess.Popen(
            [sys.executable, "-m", "streameval.consumers.cli", *arguments],
            text=True,
            **pipes | options,
        )
        self._lines = {}

    def expect(self, pattern, source="stdout"):
        """Read on to the first line that matches, and return the match."""
        lines = self._follow(source)
        seen, deadline = [], time.monotonic() + PATIENCE
        while time.monotonic() < deadline and (line := lines.get(timeout=PATIENCE)) is not None:
            if match := re.search(pattern, line):
                return match
            seen.append(line)
        pytest.fail(f"no {pattern!r} in {seen}")

    def finish(self):
        """Wait for the end; return the status and what is still unread of the two outputs."""
        out, err = (
            self._follow(source) if pipe and not pipe.closed else None
            for source, pipe in (("stdout", self.process.stdout), ("stderr", self.process.stderr))
        )
        status = self.process.wait(PATIENCE)
        return status, *("".join(iter(lines.get, None)) if lines else "" for lines in (out, err))

    def _follow(self, source):
        if source not in self._lines:
            lines = self._lines[source] = queue.SimpleQueue()

            def read():
                for line in getattr(self.process, source):
                    lines.put(line)
                lines.put(None)

            threading.Thread(target=read, daemon=True).start()
        return self._lines[source]


@pytest.fixture
def run(tmp_path):
    """Starts commands in an empty folder, which is also their home and temporary folder."""
    started = []
    base = os.environ | {"HOME": str(tmp_path), "TMPDIR": str(tmp_path), "TERM": "xterm"}

    def start(*arguments, env=(), **options):
        started.append(Command(arguments, cwd=tmp_path, env=base | dict(env), **options))
        return started[-1]

    yield start
    for command in started:
        command.process.kill()
        command.process.wait()


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Runs a command to its end in this process, in the same folder, which is far quicker."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    monkeypatch.setattr(typer.main, "get_command", parser_of)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("logging.basicConfig", lambda **_: None)

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["streameval", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return Result(ended.value.code or 0, *capsys.readouterr())

    return command
