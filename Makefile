PYTHON ?= python$(file <.python-version)
BIN := .venv/bin
PIP := $(BIN)/pip
INSTALL := $(PIP) install --quiet --constraint constraints.txt --editable
# One thread each, or trainers that share the cores spend half their time waiting for their own.
IN_PARALLEL := OMP_NUM_THREADS=1 $(BIN)/pytest --ignore tests/training/embeddings --numprocesses 2 --dist worksteal

.PHONY: demo test test-slow lint benchmark

demo: .venv/train
	$(BIN)/socialjgcf demo

# Two runs, because torch and FAISS must not share a process.
test: .venv/dev
	$(BIN)/pytest tests/training/embeddings
	$(IN_PARALLEL)

test-slow: .venv/dev
	$(IN_PARALLEL) -m slow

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
