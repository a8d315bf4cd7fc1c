PYTHON ?= python3
BIN := .venv/bin
TABLE := examples/digits_sweep.csv

.PHONY: benchmark demo docs inspect-gate test test-fast test-inspect test-lowest lint wheel-check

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

# Sweeps, simulations and tests of whole processes.
SLOW := '*/tests/audit' '*/test_coverage.py' '*/test_mutations.py' '*/test_real_tables.py' \
	'*/test_live.py' '*/test_accidents.py' '*/test_browser.py' '*/test_docs.py'
# The path from a table to a verified certificate.
CORE := tests/readers tests/evidence tests/bounds tests/rules tests/api tests/verifier

test-fast: .venv/dev-installed
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile --quiet $(CORE) \
		$(addprefix --ignore-glob ,$(SLOW) '*/test_dask.py' '*/test_history.py')

# The core's tests at the lower limits in pyproject.toml, without torch. The records of the schema
# and the surface follow the development versions, and an older scikit-learn cannot use a newer
# one's pickles, so those tests are left to `make test`.
LOWEST := build/lowest
NOT_AT_LOWEST := $(SLOW) '*/torch' '*/test_docstrings.py' '*/test_public_surface.py'

test-lowest: $(LOWEST)/installed
	$(LOWEST)/bin/python -m pytest --numprocesses 2 --dist loadfile --quiet --disable-warnings \
		$(addprefix --ignore-glob ,$(NOT_AT_LOWEST)) -k 'not published_schema and not released_estimator'

# The commit of the last release, against which ranks are timed.
RELEASE ?= b76b62c

benchmark: .venv/dev-installed
	$(BIN)/python -m benchmarks.speed --release $(RELEASE)

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Any warning fails the build, such as that of a broken link or anchor.
docs: .venv/dev-installed
	rm -rf build/site
	$(BIN)/python -m sphinx --quiet --fail-on-warning --conf-dir docs/site . build/site

wheel-check: .venv/dev-installed
	PYTHON="$(PYTHON)" bash .ci/check-install

# Inspect needs an older fsspec than the tests pin, so it has an environment of its own.
INSPECT := build/inspect

inspect-gate: .venv/core-installed $(INSPECT)/installed
	bash .ci/check-inspect-gate $(BIN)/riskcert $(INSPECT)/bin/python build/inspect-gate

test-inspect: $(INSPECT)/installed
	$(INSPECT)/bin/python -c 'import riskcert.inspect'  # or the tests would skip
	$(INSPECT)/bin/python -m pytest --quiet --show-capture=no tests/inspect

$(INSPECT)/installed: examples/inspect_gate/requirements.txt pyproject.toml
	$(PYTHON) -m venv --clear $(INSPECT)
	$(INSPECT)/bin/python -m pip install --quiet --requirement $< --editable '.[inspect]' \
		$$(grep -E '^(hypothesis|pytest)==' requirements-dev.txt)
	@touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/core-installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

# Every Eval Ever's own requirements clash with ours, and the tests read only its wheel's schema.
.venv/dev-installed: pyproject.toml requirements-dev.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --requirement requirements-dev.txt --editable .
	$(BIN)/python -m pip download --quiet --no-deps --only-binary :all: --python-version 3.12 \
		--dest .venv/wheels every-eval-ever==0.3.0
	@touch $@ .venv/core-installed

$(LOWEST)/installed: pyproject.toml .ci/lowest-pins
	$(PYTHON) -m venv --clear $(LOWEST)
	$(PYTHON) .ci/lowest-pins sklearn dask optuna > $(LOWEST)/pins.txt
	grep -E '^(hypothesis|jsonschema|mpmath|openpyxl|pytest|pytest-xdist)==' requirements-dev.txt \
		>> $(LOWEST)/pins.txt
	$(LOWEST)/bin/python -m pip install --quiet --requirement $(LOWEST)/pins.txt pandas pyarrow \
		--editable .
	@touch $@
