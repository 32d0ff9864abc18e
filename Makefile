PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint wheel-check peers

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

demo: .venv/installed
	$(BIN)/enhdb demo enhdb-demo --replace

test: .venv/installed
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The benchmarks' peers pin other versions of our dependencies, and PyRanges needs Python 3.12 or later.
peers:
	$(PYTHON) -m venv benchmarks/work/peers
	benchmarks/work/peers/bin/pip install --quiet --requirement benchmarks/peers.txt

# Installs the built wheel away from the checkout, so that a file left out of it is noticed.
wheel-check: .venv/installed
	set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; \
	$(BIN)/python -m build --outdir "$$scratch" . >/dev/null; \
	$(PYTHON) -m venv "$$scratch/env"; cd "$$scratch"; \
	env/bin/pip install --quiet ./*.whl; env/bin/enhdb demo
