"""Says what to install, where an install has left a library out."""

import sys
from importlib.util import find_spec

_PACKAGES = {"zmq": "pyzmq", "prometheus_client": "prometheus-client", "pyspark": "'pyspark[sql]'"}


def require(user: str, *modules: str) -> None:
    """Raise unless all of ``modules`` are installed. None of them is imported."""
    if missing := [name for name in modules if not (sys.modules.get(name) or find_spec(name))]:
        packages = " ".join(_PACKAGES.get(name, name) for name in missing)
        message = f"{user} needs {', '.join(missing)}: pip install {packages}"
        raise ModuleNotFoundError(message, name=missing[0])
