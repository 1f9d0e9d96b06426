PYTHON ?= python3
VENV ?= .venv
CONSTRAINTS ?= constraints.txt
BIN := $(VENV)/bin

.PHONY: demo test test-floors lint bench-env

demo: $(VENV)/.installed
	$(BIN)/fusewise demo out

test: $(VENV)/.installed-dev
	$(BIN)/pytest -q -n 2 --dist loadfile

# The same tests on the oldest dependencies that the package allows.
test-floors:
	$(MAKE) test VENV=.venv-floors CONSTRAINTS=floors.txt

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# AutoGluon holds pandas back, so the peers get an environment of their own.
bench-env:
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install -q -e ".[bench]"

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml $(CONSTRAINTS) | $(BIN)/pip
	$(BIN)/pip install -q -c $(CONSTRAINTS) -e .
	touch $@

$(VENV)/.installed-dev: pyproject.toml $(CONSTRAINTS) | $(BIN)/pip
	$(BIN)/pip install -q -c $(CONSTRAINTS) -e ".[dev]"
	touch $@
