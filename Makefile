PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test

demo: .venv/plain
	mkdir -p build/demo
	cd build/demo && ../../$(BIN)/python ../../examples/make_demo_table.py
	$(BIN)/labelaudit audit build/demo/wine.csv --label cultivar --report build/demo/review.html

test: .venv/test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/pytest -n 2

.venv/plain: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/test: .venv/plain
	$(BIN)/pip install --quiet --no-compile --editable ".[test]"
	touch $@
