PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmark constraints

demo: .venv/.service
	$(BIN)/panelsift demo

test: .venv/.test
	$(BIN)/pytest -n 2 --dist loadfile

lint: .venv/.lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/.benchmark
	$(BIN)/python -m benchmarks

# Needs uv. Pins every version, for every platform, with no download address.
constraints:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --no-header --no-annotate \
		--no-strip-markers --quiet -o constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

EXTRAS_test := [test]
EXTRAS_lint := [test,lint]
EXTRAS_benchmark := [test,benchmark]

.venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e '.$(EXTRAS_$*)'
	@touch $@
