PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test

demo: .venv/plain
	$(BIN)/python examples/find_wrong_labels.py

test: .venv/test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -n 2

.venv/plain: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/test: .venv/plain
	$(BIN)/pip install --quiet --editable ".[test]"
	touch $@
