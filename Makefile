PYTHON ?= python3
BIN := .venv/bin

.PHONY: install quickstart test acceptance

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
	$(BIN)/pytest

acceptance: install
	$(BIN)/pytest -m acceptance -rs
