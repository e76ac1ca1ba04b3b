"""The programs in the docs run as written, but for their ports."""

import re
from pathlib import Path

import pytest

from ..support import all_window, status_at

DOCS = Path(__file__).parents[3] / "docs"


def program(page, heading):
    section = (DOCS / page).read_text().split(f"# {heading}\n")[1]
    return re.search(r"```python\n(.*?)```", section, re.DOTALL)[1]


@pytest.mark.parametrize(
    ("page", "heading", "events"),
    [
        ("protocol.md", "A sender in plain pyzmq", 7),
        ("protocol.md", "An acknowledged sender in plain pyzmq", 3),
        ("clients.md", "Producer", 4),
    ],
)
def test_a_sender_gets_its_events_counted(service, page, heading, events):
    code = program(page, heading)
    for port, name in ((5555, "ingest"), (5557, "pull")):
        code = code.replace(f"tcp://127.0.0.1:{port}", service.endpoints[name])
    exec(code, {})
    assert status_at(service, events)["rejected"] == 0
    assert all_window(service, "fraud", "v2")["n"] == events


def test_the_service_in_a_program_prints_what_the_page_says(capsys):
    code = program("clients.md", "Service")
    exec(code, {})
    assert f"# {capsys.readouterr().out}" in code
