PYTHON ?= python3
BIN := .venv/bin
PACKAGES := analysis deploy orchestrator runners

.PHONY: install demo test lint

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/littlebang run examples/quickstart/campaign.toml --out runs/quickstart

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

# mypy cannot follow the package's folder mapping, so it sees the checkout through a link named littlebang.
lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	link=$$(mktemp -d) && trap 'rm -r "$$link"' EXIT && ln -s "$(CURDIR)" "$$link/littlebang" && \
	MYPYPATH="$$link" $(BIN)/mypy $(PACKAGES:%=-p littlebang.%)
