"""Runs the benchmarks and prints their results as Markdown tables."""

import argparse
import importlib
import os
import pkgutil
import platform
import re
import sys
from importlib.metadata import version
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from tests.benchmarks.harness import BENCHMARKS

LIBRARIES = ["streameval", "numpy", "river", "scikit-learn", "pyzmq"]


def machine():
    cpuinfo = Path("/proc/cpuinfo")
    named = cpuinfo.exists() and re.search(r"model name\s*: (.+)", cpuinfo.read_text())
    return (
        f"{named[1] if named else platform.machine()}, {os.cpu_count()} cores, "
        f"{platform.system()}, load {os.getloadavg()[0]:.1f} at the start\n"
        f"Python {platform.python_version()}, "
        + ", ".join(f"{library} {version(library)}" for library in LIBRARIES)
    )


def chosen_names():
    parser = argparse.ArgumentParser(
        prog="python -m tests.benchmarks", epilog=f"Benchmarks: {', '.join(BENCHMARKS)}."
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="any part of a benchmark's name")
    parts = parser.parse_args().names or [""]
    for part in parts:
        if not any(part in name for name in BENCHMARKS):
            parser.error(f"no benchmark matches {part!r}; there are {', '.join(BENCHMARKS)}")
    return [name for name in BENCHMARKS if any(part in name for part in parts)]


def main():
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        if module.name != "__main__":
            importlib.import_module(f"tests.benchmarks.{module.name}")
    names = chosen_names()
    console = Console(markup=False, highlight=False, width=None if sys.stdout.isatty() else 200)
    console.print(machine())
    tables = {}
    for name in names:
        print(f"running {name}", file=sys.stderr)
        for result in BENCHMARKS[name]():
            cells = result.cells()
            tables.setdefault(tuple(cells), Table(*cells, box=box.MARKDOWN)).add_row(
                *cells.values()
            )
    console.print(*tables.values())


if __name__ == "__main__":
    main()
