PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
NODE_BIN := node_modules/.bin

# By default Ray contacts cloud metadata addresses, so tests that start it run in a network
# namespace that has only loopback. Where none can be made, they are skipped.
UNSHARE := unshare --net $(if $(filter 0,$(shell id -u)),,--map-root-user)
LOOPBACK_ONLY := $(UNSHARE) -- sh -c 'ip link set lo up && exec "$$@"' loopback-only
ISOLATED = $(if $(shell $(LOOPBACK_ONLY) echo yes 2>/dev/null),$(LOOPBACK_ONLY))

ENGINES := tests/engine
MANUAL := tests/end_to_end/test_manual.py tests/end_to_end/test_notebooks.py

.PHONY: demo install test test-slow slow-engines slow-manual slow-others coverage
.PHONY: lint lint-python lint-javascript format docs benchmark

demo: .venv/installed
	$(ISOLATED) $(BIN)/distfish demo

install: .venv/installed-dev node_modules/installed

test: .venv/installed-dev
	$(ISOLATED) $(BIN)/pytest -m 'not slow' $(TESTS)

# Three targets, which `make --jobs` runs in parallel.
test-slow: slow-engines slow-manual slow-others
slow-engines: SELECTION = $(ENGINES)
slow-manual: SELECTION = $(MANUAL)
slow-others: SELECTION = $(addprefix --ignore=,$(ENGINES) $(MANUAL))
slow-engines slow-manual slow-others: .venv/installed-dev
	$(ISOLATED) $(BIN)/pytest -m slow $(SELECTION)

coverage: .venv/installed-dev
	$(ISOLATED) $(BIN)/coverage run -m pytest -m 'not slow' $(TESTS)
	$(BIN)/coverage report
	$(BIN)/coverage html

# .pre-commit-config.yaml runs the same commands.
lint: lint-python lint-javascript

lint-python: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

lint-javascript: node_modules/installed
	$(NODE_BIN)/biome check --error-on-warnings
	$(NODE_BIN)/tsc

format: install
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	$(NODE_BIN)/biome check --write

docs: .venv/installed-dev
	$(BIN)/sphinx-build -W --keep-going docs docs/_build/html

benchmark: .venv/installed-dev
	$(ISOLATED) $(BIN)/python -m benchmarks $(BENCHMARKS)

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

# `pip install --group` requires pip 25.1.
.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
	$(BIN)/python -m pip install --quiet --editable '.[all]' --group dev
	touch $@ .venv/installed

node_modules/installed: package.json
	npm install --no-audit --no-fund
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv
