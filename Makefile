PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt
GPU := $(shell command -v nvidia-smi >/dev/null 2>&1 && echo '[cuda]')

.PHONY: demo install test lint

demo: install
	$(BIN)/drive-il train experiment=quickstart out=runs/demo

install: .venv/installed

test: .venv/installed-dev
	$(BIN)/python -m pytest $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv; the first time, this takes a few minutes."
	$(INSTALL) --editable '.$(GPU)'
	touch $@

# The cuda extra lets the tests compile the kernels for a GPU, with or without one.
# It comes second, since older pips cannot resolve it and PyTorch together.
.venv/installed-dev: .venv/installed
	$(INSTALL) --editable '.[dev,cuda]'
	touch $@
