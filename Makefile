PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test test-slow lint benchmark

demo: .venv/train
	$(BIN)/socialjgcf demo

# Two runs, because torch and FAISS must not share a process.
test: .venv/dev
	$(BIN)/pytest tests/training/embeddings
	$(BIN)/pytest --ignore tests/training/embeddings --numprocesses 2 --dist worksteal

test-slow: .venv/dev
	$(BIN)/pytest --ignore tests/training/embeddings --numprocesses 2 --dist worksteal -m slow

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

benchmark: .venv/dev
	$(BIN)/python -m benchmarks.speed

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/train: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) ".[train]"
	touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) ".[train,dev]"
	touch $@ .venv/train
