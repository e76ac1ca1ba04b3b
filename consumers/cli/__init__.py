"""The ``streameval`` command. Each subcommand is the function of that name in its own module."""

import io
import sys
from importlib import metadata
from typing import Annotated

from streameval.values import require

try:
    require("the command", "typer", "rich", "zmq")
except ModuleNotFoundError as missing:
    sys.exit(f"streameval: {missing}")

import typer

from ..client.environment import PREFIX
from ..reporting import printable
from .commands.backup import backup
from .commands.evaluate import evaluate
from .commands.forget import forget
from .commands.keygen import keygen
from .commands.labels import labels
from .commands.replay import replay
from .commands.retire import retire
from .commands.serve import serve
from .commands.watch import watch
from .demo.demo import demo

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode="markdown")
app.command(context_settings={"auto_envvar_prefix": PREFIX})(serve)
for command in (watch, demo, evaluate, replay, labels, retire, keygen, forget, backup):
    app.command()(command)


@app.callback(invoke_without_command=True)
def root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version and exit.")] = False,
) -> None:
    """Exact streaming metrics for machine-learning models. Start with `streameval demo`."""
    if version:
        print("streameval", metadata.version("streameval"))
        raise typer.Exit
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())


def main() -> None:
    """Run the command line, and report a failure as one line on standard error."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Names in events may hold characters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="replace")
    try:
        sys.exit(app(prog_name="streameval", standalone_mode=False))
    except typer.TyperException as error:
        print("streameval:", printable(" ".join(error.format_message().split())), file=sys.stderr)
        sys.exit(error.exit_code)
    except ModuleNotFoundError as error:
        sys.exit(f"streameval: {error}")
