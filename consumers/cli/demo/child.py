"""Runs ``streameval serve`` in another process, which cannot outlive this one."""

import os
import re
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import typer

FREE_PORT = "tcp://127.0.0.1:*"

_LOGGED_ENDPOINT = re.compile(r" (ingest|publish|http) on (\S+)$")
_STOP_SECONDS = 10.0


class RunningService(NamedTuple):
    process: subprocess.Popen[str]
    ingest: str
    publish: str
    http: str


@contextmanager
def serving(config: str, *flags: str) -> Iterator[RunningService]:
    """Start the service on free ports and without state on disk, with this TOML and these flags.

    It stops when its standard input closes, and the system closes that however this process ends.
    """
    # -P keeps a folder named streameval in the working directory from being imported instead.
    command = [sys.executable, "-P", "-m", "streameval.consumers.cli", "serve"]
    command += ["--stop-on-eof", "--state", "none"]
    # Through a pipe, the config leaves no file behind.
    reading, writing = os.pipe()
    os.write(writing, config.encode())
    os.close(writing)
    command += ["--config", f"/dev/fd/{reading}"]
    process = subprocess.Popen(
        [*command, "--ingest", FREE_PORT, "--publish", FREE_PORT, "--http", "127.0.0.1:*", *flags],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
        # Out of the terminal's reach, it is still there to acknowledge events after Ctrl-C.
        start_new_session=True,
        pass_fds=[reading],
    )
    os.close(reading)
    assert process.stdin is not None
    assert process.stderr is not None
    try:
        endpoints = _read_endpoints(process.stderr)
        threading.Thread(target=sys.stderr.writelines, args=(process.stderr,), daemon=True).start()
        yield RunningService(process, **endpoints)
    finally:
        process.stdin.close()
        try:
            process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def _read_endpoints(log: Iterator[str]) -> dict[str, str]:
    endpoints, line = {}, "it gave no reason"
    for line in log:
        if match := _LOGGED_ENDPOINT.search(line):
            endpoints[match[1]] = match[2]
        if len(endpoints) == 3:
            return endpoints
    raise typer.TyperException(f"the service did not start: {line}")
