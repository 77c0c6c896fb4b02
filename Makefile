# `make demo` and `make test` are all that a fresh clone needs. See docs/install.md.
# .venv has the newest libraries. .venv-isaac has Isaac Lab, and the older ones that it pins.
VERSION := $(shell cat .python-version)
ISAAC_VERSION := 3.12

# The first interpreter of version $1 that runs: on PATH, among pyenv's, or among uv's.
find_python = $(or $(shell for python in python$1 \
		"$${PYENV_ROOT:-$$HOME/.pyenv}"/versions/$1*/bin/python$1 \
		"$${UV_PYTHON_INSTALL_DIR:-$${XDG_DATA_HOME:-$$HOME/.local/share}/uv/python}"/cpython-$1*/bin/python$1; \
	do "$$python" -c 'import sys; print(sys.executable)' 2>/dev/null && break; done), \
	$(error Install Python $1, say with `uv python install $1` or `pyenv install $1`, or give its path as $2=PATH))
PYTHON ?= $(call find_python,$(VERSION),PYTHON)
ISAAC_PYTHON ?= $(call find_python,$(ISAAC_VERSION),ISAAC_PYTHON)

UV := .venv/bin/uv --quiet --no-python-downloads
INSTALL := $(UV) pip install
COMPILE := $(UV) pip compile pyproject.toml --upgrade --group dev --no-header --no-annotate
PYTEST := -m pytest --dist loadfile --no-loadscope-reorder -rs

.PHONY: demo install test test-newest faults lint constraints

demo: .venv/.base
	.venv/bin/wq sweep quickstart --out runs/quickstart

install: .venv/.dev .venv-isaac/.dev

# The first run has a spare worker, since its tests of Ray and of buckets spend much time waiting.
# The second runs alone, as PhysX is several times slower on cores that are shared.
test:
	$(MAKE) --jobs 2 --no-print-directory test-newest lint
	OMP_NUM_THREADS=1 .venv-isaac/bin/python $(PYTEST) --numprocesses 2 -m 'not faults and not once'

test-newest: .venv/.dev
	OMP_NUM_THREADS=1 .venv/bin/python $(PYTEST) --numprocesses 3 -m 'not faults'

faults: install
	OMP_NUM_THREADS=1 .venv/bin/pytest -m faults -rs
	OMP_NUM_THREADS=1 .venv-isaac/bin/pytest -m 'faults and isaac' -rs

lint: install
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/lint-imports
	.venv-isaac/bin/mypy

constraints: | .venv/.python$(VERSION) .venv-isaac/.python$(ISAAC_VERSION)
	$(COMPILE) --python .venv --output-file constraints.txt
	$(COMPILE) --python .venv-isaac --extra isaac --group types --overrides overrides.txt \
		--output-file constraints-isaac.txt

# These are named by version, so that an environment of another Python is made anew.
.venv/.python$(VERSION):
	"$(strip $(PYTHON))" -m venv --clear .venv
	.venv/bin/python -m pip install --quiet --constraint constraints.txt uv
	touch $@

.venv-isaac/.python$(ISAAC_VERSION): | .venv/.python$(VERSION)
	$(UV) venv --clear --python "$(strip $(ISAAC_PYTHON))" .venv-isaac
	touch $@

.venv/.base: pyproject.toml constraints.txt | .venv/.python$(VERSION)
	$(INSTALL) --compile-bytecode --python .venv --constraints constraints.txt --editable .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | .venv/.python$(VERSION)
	$(INSTALL) --compile-bytecode --python .venv --constraints constraints.txt --editable . --group dev
	touch $@ .venv/.base

# Little of this environment is ever imported, so compiling all of it would waste minutes.
.venv-isaac/.dev: pyproject.toml constraints-isaac.txt overrides.txt | .venv-isaac/.python$(ISAAC_VERSION)
	$(INSTALL) --python .venv-isaac --constraints constraints-isaac.txt --overrides overrides.txt \
		--editable '.[isaac]' --group dev --group types
	touch $@
