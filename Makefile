PYTHON ?= python3
BIN := .venv/bin
LOWEST ?= .venv/lowest
PYTEST_FLAGS ?= -n 2 --dist worksteal

.PHONY: demo test test-fast test-slow lint types pytest test-lowest bench-env

demo: .venv/runnable
	@run=runs/demo-$$(date +%Y%m%d-%H%M%S) && \
	$(BIN)/rl train cartpole --out $$run && \
	$(BIN)/rl eval $$run
	@echo "To see the curves, run: $(BIN)/tensorboard --logdir runs"

# The types are checked beside the tests, since pyright alone would leave a core idle.
test: lint
	$(MAKE) --no-print-directory -j 2 types pytest

# The tests of the parts below the engine, for everyday work.
test-fast: lint
	$(BIN)/pytest -q $(PYTEST_FLAGS) tests/core tests/buffers tests/agents tests/test_docs.py tests/test_imports.py

# The long repeats, which `make test` leaves out.
test-slow: .venv/installed
	$(BIN)/pytest -q $(PYTEST_FLAGS) -m slow

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

types: .venv/installed
	$(BIN)/pyright --pythonpath $(BIN)/python

pytest: .venv/installed
	$(BIN)/pytest -q $(PYTEST_FLAGS) --durations=40

# Runs the tests with each `name>=version` of pyproject.toml held at that version. LOWEST may name an
# environment that already has that torch, such as a CPU build.
test-lowest:
	test -x $(LOWEST)/bin/python || $(PYTHON) -m venv $(LOWEST)
	grep -v '^requires' pyproject.toml | grep -oE '"[^"]+>=[0-9.]+"' \
		| sed -E 's/"|\[.*\]//g; s/>=/==/' > $(LOWEST)/constraints.txt
	$(LOWEST)/bin/pip install --quiet $(PIP_FLAGS) -c $(LOWEST)/constraints.txt -e ".[dev]"
	NUMBA_CACHE_DIR=$(abspath $(LOWEST))/numba-cache $(LOWEST)/bin/pytest -q $(PYTEST_FLAGS)

# rejax and d3rlpy are kept apart, so that they have no say in the versions that rlrun is timed with.
bench-env: .venv/installed
	$(BIN)/pip install --quiet -c constraints.txt -e ".[bench,box2d,mujoco]"
	$(PYTHON) -m venv .venv/rejax
	.venv/rejax/bin/pip install --quiet -r benchmarks/rejax-requirements.txt
	.venv/rejax/bin/pip install --quiet --no-deps rejax==0.1.3 gymnax==0.0.9
	$(BIN)/pip install --quiet --no-deps --upgrade --target .venv/d3rlpy -r benchmarks/d3rlpy-requirements.txt

.venv/runnable: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $(PIP_FLAGS) -c constraints.txt -e .
	touch $@

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $(PIP_FLAGS) -c constraints.txt -e ".[dev]"
	touch $@ .venv/runnable
