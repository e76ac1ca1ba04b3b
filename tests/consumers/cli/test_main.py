import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
import typer

from streameval.consumers.cli import app

from ..support import FREE

SERVE = ["serve", "--ingest", FREE, "--publish", FREE, "--http", "none", "--task"]


def test_version(command):
    assert command("--version") == (0, f"streameval {metadata.version('streameval')}\n", "")


@pytest.mark.parametrize("arguments", [(), ("--help",)])
def test_help_lists_the_commands(command, arguments):
    status, out, _ = command(*arguments)
    assert status == 0
    listed = re.findall(r"^\W ([a-z]+) {2,}[A-Z]", re.sub(r"\x1b\[[\d;]*m", "", out), re.MULTILINE)
    assert {"serve", "watch", "demo", "evaluate", "replay", "keygen", "forget"} <= set(listed)


def test_river_and_duckdb_are_not_imported_until_a_command_needs_them():
    code = "import sys, streameval.consumers.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"river", "duckdb", "pyarrow"}.isdisjoint(loaded)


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
def test_a_bad_command_is_one_line_that_names_the_cause(command, arguments, cause):
    status, out, err = command(*arguments)
    assert (status, out) == (2, "")
    assert err.startswith("streameval: ")
    assert cause in err
    assert err.removesuffix("\n").isprintable()


def test_keygen_makes_a_pair_once_and_prints_no_secret(command, tmp_path):
    status, out, _ = command("keygen", str(tmp_path / "api"))
    secret = (tmp_path / "api.key_secret").read_text()
    assert status == 0
    assert f"{tmp_path}/api.key " in out
    assert re.search(r'secret-key = "(.{40})"', secret)[1] not in out
    for name, cause in (("api", "exists"), ("api.key/more/api", "Not a directory")):
        status, out, err = command("keygen", str(tmp_path / name))
        assert (status, out) == (1, "")
        assert cause in err
    assert (tmp_path / "api.key_secret").read_text() == secret
    assert command("keygen", str(tmp_path / "keys/api"))[0] == 0


def test_the_manual_has_every_flag_under_its_command_and_help_explains_it():
    manual = (Path(__file__).parents[3] / "docs" / "cli.md").read_text()
    documented = {
        part.partition("\n")[0]: set(re.findall(r"`(--[\w-]+)`", part))
        for part in manual.split("\n## ")
    }
    for name in ("evaluate", "replay"):
        documented[name] |= documented["Reading a log"]
    of_predictions = {"--labels", "--label-column", "--by-position", "--segment", "--model"}
    documented["labels"] |= documented["Reading a log"] - of_predictions
    for name, each in typer.main.get_command(app).commands.items():
        words = (word for param in each.params for word in (*param.opts, *param.secondary_opts))
        flags = {word for word in words if word.startswith("--")}
        assert documented[name] == flags
        assert all(param.help for param in each.params)
