PYTHON ?= python3
BIN := .venv/bin
# Only a small part of the libraries is ever imported, so that part is compiled on first use.
INSTALL := $(BIN)/pip install -q --no-compile -c constraints.txt
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint stack bench

demo: .venv/.runs
	@$(BIN)/pricer demo

test: .venv/.tests
	scripts/with-servers $(BIN)/pytest -q -n 4 --dist worksteal $(ARGS)

lint: .venv/.tests
	$(BIN)/ruff check . scripts/with-servers
	$(BIN)/ruff format --check . scripts/with-servers
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

stack: .venv/.runs
	@scripts/with-servers $(BIN)/python -m scripts.stack

bench: .venv/peers/.ready
	PATH="$(CURDIR)/.venv/peers/bin:$$PATH" scripts/with-servers benchmarks/speed.sh

# The peers pin versions of their own, so they get an environment of their own.
.venv/peers/.ready: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m venv .venv/peers
	.venv/peers/bin/pip install -q --upgrade pip
	.venv/peers/bin/pip install -q --group peers -e '.[dev]'
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Install Python 3.11 or later, or name it: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.runs: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) -e .
	@touch $@

.venv/.tests: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) -e '.[dev]'
	@touch $@ .venv/.runs
