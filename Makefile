PYTHON ?= python3
SHARED ?= ../shared
BIN := .venv/bin
export SHARED

.PHONY: run test lint install

run: install  ## Serve the demo catalog and the demo grid
	$(BIN)/turnout serve --demo $(ARGS)

test: install
	$(BIN)/pytest $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# make bench-retrieval, bench-training, bench-outage, bench-gate, bench-gateway, bench-speed, bench-faults
bench-%: install
	$(BIN)/python -m benchmarks.$* --shared $(SHARED) $(ARGS)

install: .venv/installed

.venv/installed:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -c constraints.txt -e '.[dev]' -e client
	touch $@

-include mk/*.mk
