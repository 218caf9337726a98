# Every target sets up what it needs in .venv.

PYTHON ?= python3
BACKEND ?= builtin
BIN := .venv/bin
SOURCES := pyproject.toml setup.py $(shell find fhe_eval/backends/builtin/engine -type f)

.PHONY: install explore openfhe test test-quick lint test-long sanitize bench clean

install: .venv/installed

explore: .venv/installed
	$(BIN)/fhe-explorer explore --security 128 --spare-bits 200 --space 2 --space 2^16 --space 65537 \
		--max-encrypted-key 8MB --max-setup-upload 40MB --max-memory 4GB \
		--compare kreyvium --backend $(BACKEND) --measure 1 --candidates 2000 --solver-time 0 --out out/explore

openfhe: .venv/installed
	$(BIN)/python -m fhe_eval.backends.openfhe.install $(if $(OPENFHE_PYTHON),--python "$(OPENFHE_PYTHON)")

test: lint
	$(MAKE) -C tests/engine check
	FHE_EXPLORER_WERROR=1 $(BIN)/pytest -n 2 --dist worksteal

test-quick: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist worksteal --one-in 8

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-long: .venv/installed-dev
	$(BIN)/pytest -m long

sanitize:
	$(MAKE) -C tests/engine sanitize

bench: .venv/installed-dev
	$(BIN)/python benchmarks/run.py $(BENCH)

clean:
	rm -rf .venv build *.egg-info fhe_eval/backends/builtin/*.so

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: $(SOURCES) | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/installed-dev: $(SOURCES) | $(BIN)/pip
	FHE_EXPLORER_WERROR=1 $(BIN)/pip install --quiet --disable-pip-version-check --no-compile --editable ".[dev]"
	touch $@ .venv/installed
