"""Imports point one way, and the engine does no I/O."""

import re
import subprocess
import sys
from importlib import import_module
from importlib.metadata import packages_distributions
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LIGHT = ROOT / "tests" / "light.py"
LAYERS = ["_kernels", "accumulators", "windows", "monitor", "river", "consumers"]
ENGINE = LAYERS[:-2]
IO_MODULES = {"asyncio", "river", "socket", "sqlite3", "subprocess", "time", "zmq"}

# A pattern rather than the ast module, which cannot read Cython.
IMPORT = re.compile(
    r"^\s*(?:from\s+(?P<source>[\w.]+)\s+)?c?import\s+(?P<names>\([^)]*\)|.+)", re.MULTILINE
)


def imports_of(layer):
    """The full name of everything that a layer imports, with the file that does."""
    root = ROOT if layer.startswith("consumers") else ROOT / "streameval"
    for path in sorted((root / layer).rglob("*")):
        if path.suffix not in {".py", ".pyi", ".pyx", ".pxd", ".pxi"}:
            continue
        package = ".".join(["streameval", *path.relative_to(root).parent.parts])
        code = re.sub(r'(?s:""".*?""")|#.*', "", path.read_text())
        for match in IMPORT.finditer(code):
            prefix = f"{resolve_name(match['source'], package)}." if match["source"] else ""
            for name in re.findall(r"([\w.*]+)(?:\s+as\s+\w+)?", match["names"]):
                yield prefix + name, path.name


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_a_layer_imports_only_from_itself_and_the_layers_below(layer):
    allowed = LAYERS[: LAYERS.index(layer) + 1]
    own = [(name, file) for name, file in imports_of(layer) if name.split(".")[0] == "streameval"]
    assert own
    assert [(name, file) for name, file in own if f"{name}.".split(".")[1] not in allowed] == []


@pytest.mark.parametrize("layer", ENGINE)
def test_the_engine_imports_no_clock_and_no_io(layer):
    assert [item for item in imports_of(layer) if item[0].split(".")[0] in IO_MODULES] == []


def test_consumers_import_only_the_engine_s_public_names():
    packages = ["", ".accumulators", ".monitor", ".values"]
    modules = [import_module(f"streameval{each}") for each in packages]
    public = {f"{module.__name__}.{name}" for module in modules for name in module.__all__}
    own = [each for each in imports_of("consumers") if each[0].startswith("streameval.")]
    engine = [each for each in own if not each[0].startswith("streameval.consumers.")]
    assert len(engine) > 50
    assert [each for each in engine if each[0] not in public] == []


def test_the_store_knows_nothing_of_the_service():
    assert [x for x in imports_of("consumers/store") if ".consumers.service." in x[0]] == []


def test_importing_streameval_loads_only_the_engine(tmp_path):
    program = "import sys, streameval; streameval.Monitor(task='binary'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    heavy = {"river", "zmq", "pandas", "polars", "pyarrow", "sklearn", "streameval.consumers"}
    heavy |= {"matplotlib", "narwhals", "torch"}
    assert "streameval.monitor" in loaded.split()
    assert heavy.isdisjoint(loaded.split())


def test_the_river_package_loads_no_sockets(tmp_path):
    program = "import sys, streameval.river; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert {"zmq", "streameval.consumers"}.isdisjoint(loaded.split())


def without(modules, program, folder):
    """Runs a program to which these modules are not installed."""
    program = f"import sys; sys.modules.update(dict.fromkeys({sorted(modules)})); {program}"
    command = [sys.executable, "-c", program]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_the_light_install_runs_the_engine_and_the_clients(tmp_path):
    light = {"streameval", "numpy", "pyzmq", "msgspec"}
    others = {name for name, owners in packages_distributions().items() if light.isdisjoint(owners)}
    done = without(others, f"import runpy; runpy.run_path({str(LIGHT)!r})", tmp_path)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("modules", "command", "advice"),
    [
        ("typer zmq", "--help", "typer pyzmq"),
        ("duckdb pyarrow", "evaluate log.csv --task binary", "duckdb pyarrow"),
        ("river", "demo", "river"),
        ("uvicorn prometheus_client", "serve --task binary", "uvicorn prometheus-client"),
    ],
)
def test_a_command_says_in_one_line_what_to_install(modules, command, advice, tmp_path):
    program = f"sys.argv[1:] = {command.split()}; from streameval.consumers.cli import main; main()"
    done = without(modules.split(), program, tmp_path)
    assert done.returncode == 1
    assert re.fullmatch(f"streameval: .* needs .*: pip install {advice}\n", done.stderr)
    assert list(tmp_path.iterdir()) == []
