PYTHON ?= python3
BIN := .venv/bin

.PHONY: benchmark test

benchmark: .venv/.core
	$(BIN)/pgmws benchmark

test: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/.core: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv --editable ".[dask,spacy,dev]"
	touch $@ .venv/.core
