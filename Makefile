PYTHON ?= python3
BIN := .venv/bin
TABLE := examples/digits_sweep.csv

.PHONY: demo test lint wheel-check

demo: .venv/core-installed
	@mkdir -p build
	$(BIN)/riskcert certify $(TABLE) --scores -o build/best.json
	@echo
	$(BIN)/riskcert certify $(TABLE) --scores --predictor mixture --bound hoeffding -o build/mixture.json
	@echo
	$(BIN)/riskcert verify build/best.json --data $(TABLE)
	@echo
	$(BIN)/riskcert verify build/mixture.json --data $(TABLE)

test: .venv/dev-installed
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

wheel-check: .venv/dev-installed
	PYTHON="$(PYTHON)" bash .ci/check-install

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/core-installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/dev-installed: pyproject.toml requirements-dev.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --requirement requirements-dev.txt --editable .
	@touch $@ .venv/core-installed
