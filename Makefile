# `make demo` and `make test` are all that a fresh clone needs. They want Python 3.12 and make.
PYTHON ?= python3.12
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode \
	--constraints constraints.txt --overrides overrides.txt
PINS := pyproject.toml constraints.txt overrides.txt

.PHONY: demo install test faults lint constraints

demo: .venv/.base
	$(BIN)/wq sweep quickstart --out runs/quickstart

install: .venv/.full

test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile -rs

faults: install
	OMP_NUM_THREADS=1 $(BIN)/pytest -m faults -rs

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

constraints: $(BIN)/uv
	$(BIN)/uv pip compile --quiet pyproject.toml --extra isaac --group dev --overrides overrides.txt \
		--no-header --no-annotate --output-file constraints.txt

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

.venv/.base: $(PINS) | $(BIN)/uv
	$(INSTALL) --editable .
	touch $@

.venv/.full: $(PINS) | $(BIN)/uv
	$(INSTALL) --editable '.[isaac]' --group dev
	touch $@ .venv/.base
