PYTHON ?= $(firstword $(foreach name,python3.11 python3.12 python3.13,$(shell $(name) -c 'print("$(name)")' 2>/dev/null)) python3)
VENV ?= .venv
BIN := $(VENV)/bin
BENCHMARKS ?= hook cold_score long_job backlog outage worker_cost explain stretch lookup cases report daily watch \
	watch_sstat backup_memory backup_speed dataset_speed oversampler synthetic training_memory quality probe_quality \
	probe_cost recipes waste recovery other_card lookalikes retrain_memory signatures diagnosis intensity node_starter node_alert history \
	archive refusal usage users takeover walltime advice_memory advice_speed ensemble ensemble_scaling

.PHONY: help demo install install-dev test-quick test tests-with-servers tests-without-servers test-full lint model bench wheel clean

help: ## list these targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 13

demo: install ## score recordings of programs that the starter model has never seen
	@$(BIN)/python -m tools.demo

install: $(VENV)/.installed ## a virtual environment for scoring, without TensorFlow

install-dev: $(VENV)/.installed-dev ## the same with every extra, and the test tools

test-quick: install-dev ## the tests that need no server and no TensorFlow, on all cores
	$(BIN)/pytest -m "not (full or server or tensorflow)" --numprocesses auto --maxprocesses 8 --dist loadfile

test: install-dev ## the tests; those of a server that is missing are skipped
	@$(MAKE) --no-print-directory --keep-going --jobs 2 --output-sync tests-with-servers tests-without-servers

# Side by side, because the first half mostly waits. Each server still starts only once.
tests-with-servers:
	$(BIN)/pytest -m "(server or tensorflow) and not full"

tests-without-servers:
	$(BIN)/pytest -m "not (server or tensorflow or full)"

test-full: install-dev ## the long runs too
	$(BIN)/pytest -m ""
	AADHPC_TEST_CGROUPS=1 $(BIN)/pytest -m "" tests/watch/test_sstat.py \
		$(foreach name,cases cgroups hook_to_sacct probe_to_sacct sweep,tests/end_to_end/test_$(name).py)

lint: install-dev ## ruff, mypy and the layers
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

model: install-dev ## rebuild the starter models and the figures in their cards
	$(BIN)/python -m tools.starter
	$(BIN)/python -m tools.node_starter

bench: install-dev ## every benchmark, which takes hours; run it on a quiet machine
	@mkdir -p build/bench
	@$(MAKE) --no-print-directory --keep-going --jobs 1 $(BENCHMARKS:%=bench-%)

bench-%: SHELL := bash -o pipefail
bench-%:
	@echo "== $*"
	@{ TIMEFORMAT='It took %0R s.'; time $(BIN)/python -u -m tools.bench.$*; } 2>&1 | tee build/bench/$*.txt

wheel: | $(BIN)/pip ## build dist/aadhpc-*.whl
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir dist .

clean:
	rm -rf build dist

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("aadhpc needs Python 3.11 or later: make PYTHON=/path/to/python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@ $(VENV)/.installed
