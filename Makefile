PYTHON ?= python$(file < .python-version)
BIN := .venv/bin
# Two processes share the cores, so each has one thread, and an idle one must not spin.
PYTEST := OMP_NUM_THREADS=1 OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest -n 2

.PHONY: install quickstart test acceptance behaviours benchmark

install: .venv/installed

.venv/installed: pyproject.toml .python-version
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

quickstart: install
	$(BIN)/orch run specs/quickstart.yaml

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(PYTEST) --dist loadfile

acceptance: install
	$(PYTEST) -m acceptance -rs --dist worksteal --durations 10

# MOVED names methods whose results a change has moved, even if their pins did not show it.
behaviours: install
	OMP_NUM_THREADS=1 $(BIN)/python -m tests.methods.behaviours $(MOVED)

benchmark: install
	$(BIN)/python -m benchmarks
