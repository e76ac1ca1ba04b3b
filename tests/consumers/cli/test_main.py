import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
import typer

from streameval.consumers.cli import app, main

from .conftest import FREE

SERVE = ["serve", "--ingest", FREE, "--publish", FREE, "--http", "none", "--task"]


@pytest.fixture
def call(monkeypatch, capsys):
    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["streameval", *arguments])
        monkeypatch.setattr(sys, "excepthook", sys.excepthook)
        monkeypatch.setattr("signal.signal", lambda *_: None)
        monkeypatch.setattr("logging.basicConfig", lambda **_: None)
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code or 0, *capsys.readouterr()

    return call


def test_version(call):
    assert call("--version") == (0, f"streameval {metadata.version('streameval')}\n", "")


@pytest.mark.parametrize("arguments", [(), ("--help",)])
def test_help_lists_the_commands(call, arguments):
    status, out, _ = call(*arguments)
    assert status == 0
    assert all(name in out for name in ("serve", "watch", "demo"))


def test_river_is_not_imported_until_the_demo_runs():
    code = "import sys, streameval.consumers.cli; sys.exit('river' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["serve"], "--task"),
        (["sevre"], "serve"),
        ([*SERVE, "ranking"], "ranking"),
        ([*SERVE, "binary", "--colour"], "--colour"),
        ([*SERVE, "binary", "--interval", "soon"], "--interval"),
        ([*SERVE, "binary", "--interval", "0s"], "--interval"),
        ([*SERVE, "binary", "--window", "5 parsecs"], "5 parsecs"),
        ([*SERVE, "binary", "--threshold", "high"], "--threshold"),
        ([*SERVE, "binary", "--threshold", "nan"], "threshold"),
        ([*SERVE, "binary", "--classes", "a,b,c"], "classes"),
        ([*SERVE, "multiclass", "--classes", "a,b,"], "--classes"),
        ([*SERVE, "regression", "--threshold", "0.3"], "threshold"),
        ([*SERVE, "binary", "--topic", "events"], "subscribe"),
        ([*SERVE, "binary", "--pull", "5557"], "tcp://HOST:PORT"),
        (["watch", "localhost:5556"], "tcp://HOST:PORT"),
        (["watch", "\x1b[2J\n"], "endpoint"),
        (["watch", "--json", "--window", "all"], "--window"),
        (["watch", "--key", "mine.key_secret"], "--server-key"),
        (["watch", "--key", "absent", "--server-key", "absent"], "No such file"),
        (["keygen", "keys/"], "NAME"),
        (["demo", "--duration", "0.1s"], "--duration"),
        (["demo", "--duration", "long"], "--duration"),
    ],
)
def test_a_bad_command_is_one_line_that_names_the_cause(call, arguments, cause):
    status, out, err = call(*arguments)
    assert (status, out) == (2, "")
    assert err.startswith("streameval: ")
    assert cause in err
    assert err.removesuffix("\n").isprintable()


def test_keygen_makes_a_pair_once_and_prints_no_secret(call, tmp_path):
    status, out, _ = call("keygen", str(tmp_path / "api"))
    secret = (tmp_path / "api.key_secret").read_text()
    assert status == 0
    assert f"{tmp_path}/api.key " in out
    assert re.search(r'secret-key = "(.{40})"', secret)[1] not in out
    for name, cause in (("api", "exists"), ("api.key/more/api", "Not a directory")):
        status, out, err = call("keygen", str(tmp_path / name))
        assert (status, out) == (1, "")
        assert cause in err
    assert (tmp_path / "api.key_secret").read_text() == secret
    assert call("keygen", str(tmp_path / "keys/api"))[0] == 0


def test_the_manual_has_every_flag_under_its_command():
    manual = (Path(__file__).parents[3] / "docs" / "cli.md").read_text()
    sections = {part.split()[0]: part for part in manual.split("\n## ")}
    for name, command in typer.main.get_command(app).commands.items():
        flags = {flag for each in command.params for flag in each.opts if flag.startswith("--")}
        assert set(re.findall(r"^\| `(--[\w-]+)", sections[name], re.MULTILINE)) == flags
