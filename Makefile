PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test bench-env

demo: .venv/installed
	@run=runs/demo-$$(date +%Y%m%d-%H%M%S) && \
	$(BIN)/rl train cartpole --out $$run && \
	$(BIN)/rl eval $$run
	@echo "To see the curves, run: $(BIN)/tensorboard --logdir runs"

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright --pythonpath $(BIN)/python
	$(BIN)/pytest -q -n 2

bench-env: .venv/installed
	$(BIN)/pip install --quiet -c constraints.txt -e ".[bench,box2d]"

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $(PIP_FLAGS) -c constraints.txt -e ".[dev]"
	touch $@
