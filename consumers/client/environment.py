"""The variables that stand in for a client's arguments.

None has the name of a flag of ``serve``, so that a client can run in the service's environment.
"""

import os
from typing import TypeVar

PREFIX = "STREAMEVAL"
PRODUCER_ENDPOINT = f"{PREFIX}_PRODUCER_ENDPOINT"
SUBSCRIBER_ENDPOINT = f"{PREFIX}_SUBSCRIBER_ENDPOINT"
CLIENT_KEY = f"{PREFIX}_CLIENT_KEY"
SERVER_KEY = f"{PREFIX}_SERVER_KEY"

_T = TypeVar("_T")


def setting(given: _T | None, variable: str, default: _T | None = None) -> _T | str | None:
    return (os.environ.get(variable) or default) if given is None else given


def clear() -> None:
    for name in list(os.environ):
        if name.startswith(f"{PREFIX}_"):
            del os.environ[name]
