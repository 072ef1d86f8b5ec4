# Each target makes the virtual environment that it needs, so each works alone in a fresh clone.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
OLDEST_NUMBA := $(shell sed -n 's/.*"numba>=\([0-9.]*\),.*/\1/p' pyproject.toml)
OLDEST_PYTHON := PYTHONPATH=$(VENV)/numba-$(OLDEST_NUMBA) $(BIN)/python

.PHONY: demo test test-oldest-numba test-gpu lint docs

demo: $(VENV)/has-aloof
	@mkdir -p build && rm -f build/meters.csv build/fleet.csv
	$(BIN)/aloof example meters build/meters.csv
	$(BIN)/aloof detect build/meters.csv -o build/meters-flagged.csv --report build/meters.html
	$(BIN)/aloof example fleet build/fleet.csv
	$(BIN)/aloof detect build/fleet.csv --findings build/fleet-findings.csv --report build/fleet.html

# A file stays in one process, so that its cluster or browser is started once.
test: $(VENV)/has-test
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile --durations 10

# `make test` has the newest Numba that pyproject.toml allows. Every kernel must be compiled again
# for another, so this runs only the cache, one search and the default method.
test-oldest-numba: $(VENV)/has-test $(VENV)/numba-$(OLDEST_NUMBA)
	@mkdir -p build && rm -f build/meters.csv
	$(OLDEST_PYTHON) -c "import numba; assert numba.__version__ == '$(OLDEST_NUMBA).0'"
	$(OLDEST_PYTHON) -m pytest tests/runtime/test_cache.py \
		"tests/engine/test_first_limits.py::test_answers_from_first_limits_equal_brute_force[euclidean]"
	$(OLDEST_PYTHON) -m aloof example meters build/meters.csv
	$(OLDEST_PYTHON) -m aloof detect build/meters.csv

# On the GPU if there is one, and otherwise in Triton's interpreter.
test-gpu: $(VENV)/has-test $(VENV)/has-gpu
	$(BIN)/python -m pytest -n 2 tests/gpu

lint: $(VENV)/has-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# The parts of the manual that the code writes.
docs: $(VENV)/has-aloof
	$(BIN)/python scripts/make_reference.py
	$(BIN)/python scripts/paste_outputs.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-aloof: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	@touch $@

# Beside the environment's own Numba, with the llvmlite and NumPy that it needs.
$(VENV)/numba-%: | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-warn-conflicts \
		--target $@ numba==$*.0

# An extra of pyproject.toml, such as test or lint.
$(VENV)/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@
