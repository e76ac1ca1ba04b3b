# Every target sets up what it needs in .venv, given Python 3.11+ and a C compiler.
#
#   make demo ARGS="--task multiclass"    ARGS go to the demo, pytest or the benchmarks
#   make test PYTHON=python3.12           PYTHON makes .venv, if there is none yet

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check

LINUX := $(filter Linux,$(shell uname))
PACKAGING := pyproject.toml setup.py
KERNELS := $(shell find streameval consumers -name '*.pyx' -o -name '*.pxd' -o -name '*.h')

# Installs the requirements listed under these keys of pyproject.toml, without building the project.
install = $(BIN)/python -c 'import tomllib; \
	print(*tomllib.load(open("pyproject.toml", "rb"))$(1), sep="\n")' > $@.txt && $(PIP) -r $@.txt

# Each file runs whole in one worker, so that its browser or service starts once. Every worker
# imports all the tests first, so more than a few gain nothing. The tests start a hundred
# processes, each of which would compile the package afresh if it could not keep its bytecode.
PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/python -m pytest \
	--numprocesses auto --maxprocesses 8 --dist loadfile

.PHONY: help demo test test-slow test-spark lint bench soak wheel clean
.NOTPARALLEL:

help:
	@echo "make demo        train a model, stream its predictions and watch the metrics"
	@echo "make test        run the tests, all but the slow ones"
	@echo "make test-slow   run the slow tests: simulations, browsers, long kill runs and demos"
	@echo "make test-spark  run the Spark tests, which need Java 17 or newer"
	@echo "make lint        run ruff and mypy"
	@echo "make bench       run the benchmarks, each beside its peer"
	@echo "make soak        send 100 million events through restarts, and check every count"
	@echo "make wheel       build a wheel in dist/, which installs without a compiler"
	@echo "make clean       remove .venv, the compiled kernels and the caches"

demo: $(VENV)/.built
	@$(BIN)/streameval demo $(ARGS)

test: $(VENV)/.built $(VENV)/.extra-test
	$(PYTEST) -m "not slow" $(ARGS)

test-slow: $(VENV)/.built $(VENV)/.extra-test
	$(PYTEST) -m slow $(ARGS)

test-spark: $(VENV)/.built $(VENV)/.extra-test $(VENV)/.extra-spark
	$(BIN)/python -m pytest tests/consumers/spark $(ARGS)

lint: $(VENV)/.built $(VENV)/.extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(VENV)/.built $(VENV)/.extra-test
	$(BIN)/python -m tests.benchmarks $(ARGS)

soak: $(VENV)/.built
	$(BIN)/python -m tests.soak $(ARGS)

# `build` makes the sdist and then the wheel from it. On Linux, auditwheel checks what the kernels
# link to, and tags the wheel with the oldest glibc that has it all.
wheel: $(VENV)/.extra-wheel
	rm -rf dist build/wheel
	$(BIN)/python -m build --quiet --outdir $(if $(LINUX),build/wheel,dist)
	$(if $(LINUX),PATH="$(CURDIR)/$(BIN):$$PATH" auditwheel repair --wheel-dir dist build/wheel/*.whl)

clean:
	rm -rf $(VENV) build dist *.egg-info
	rm -rf .hypothesis .mypy_cache .pytest_cache .ruff_cache
	find streameval consumers -name '*.so' -delete
	find . -name __pycache__ -prune -exec rm -rf {} +

# pip is the last thing that venv writes, so a half-made .venv is made again.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { \
		echo "streameval needs Python 3.11 or newer, and '$(PYTHON)' is not." \
			"Name one: make $(MAKECMDGOALS) PYTHON=python3.12" >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)

# A change to the packaging installs afresh; a change to a kernel compiles only what depends on it.
$(VENV)/.built: $(PACKAGING) $(KERNELS) | $(BIN)/pip
	@$(if $(filter $(PACKAGING),$?),$(setup),$(compile))
	@touch $@

setup = echo "Installing streameval in $(VENV) and compiling its kernels ..." \
	&& $(call install,["build-system"]["requires"]) \
	&& rm -rf build && $(PIP) --no-build-isolation --editable .
compile = echo "Compiling the kernels ..." && $(BIN)/python setup.py --quiet build_ext --inplace

$(VENV)/.extra-%: pyproject.toml | $(BIN)/pip
	@echo "Installing the $* tools in $(VENV) ..."
	@$(call install,["project"]["optional-dependencies"]["$*"])
	@touch $@
