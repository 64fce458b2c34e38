PYTHON ?= python3
BIN := .venv/bin
# For `make lowest`. EXTRAS=all adds the pretrained models, and several gigabytes of PyTorch.
EXTRAS ?= excel,plot,images,dask

.PHONY: demo test docs lowest

demo: .venv/plain
	mkdir -p build/demo
	cd build/demo && ../../$(BIN)/python ../../examples/make_demo_table.py
	$(BIN)/labelaudit audit build/demo/wine.csv --label cultivar --report build/demo/review.html

test: .venv/test docs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/pytest -n 2

docs: .venv/test
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env docs build/docs

# The tests, with the lowest version of each dependency that pyproject.toml allows.
lowest: .venv/plain
	$(BIN)/pip install --quiet uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python build/lowest
	$(BIN)/uv pip install --quiet --python build/lowest --resolution lowest-direct \
		--editable ".[$(EXTRAS),test-tools]"
	build/lowest/bin/pytest -n 2

.venv/plain: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/test: .venv/plain
	$(BIN)/pip install --quiet --no-compile --editable ".[test]"
	touch $@
