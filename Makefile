PYTHON ?= python3
BIN := .venv/bin
# Two processes share the cores, so each has one thread, and an idle one must not spin.
PYTEST := OMP_NUM_THREADS=1 OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest -n 2

.PHONY: install quickstart test acceptance benchmark

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

quickstart: install
	$(BIN)/orch run specs/quickstart.yaml

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(PYTEST) --dist loadfile

acceptance: install
	$(PYTEST) -m acceptance -rs --dist worksteal --durations 10

benchmark: install
	$(BIN)/python -m benchmarks
