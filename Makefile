PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet $(PIP_OPTIONS) --constraint envs/requirements.txt --editable
# Two workers of one thread each. Most tests wait on Python starting up, which more threads do not speed up.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal
# The GPU targets need only torch, transformers, peft and pytest, so they also run on a machine with no network.
BARE := PYTHONPATH=src $(firstword $(wildcard $(BIN)/python) $(PYTHON))
PINS := pyproject.toml envs/requirements.txt

.PHONY: demo test test-slow test-long test-gpu test-slurm test-conda atlas check perf perf-study perf-gpu gpu

demo: .venv/installed
	$(BIN)/biasdial run docs/example/pets-study.yaml --brief --cores 2 --max-threads 1 --config results=results/pets

test: .venv/installed-dev
	$(PYTEST) -m "not slow and not gpu and not cluster"

test-slow: .venv/installed-dev
	$(PYTEST) -m "slow and not long"

test-long: .venv/installed-dev
	$(BIN)/pytest -m long

test-gpu:
	$(BARE) -m pytest --noconftest -m gpu tests/models/test_gpu.py

test-slurm: .venv/installed-dev
	tests/cluster/with-slurm.sh $(BIN)/pytest -m cluster tests/cluster/test_slurm.py

test-conda: .venv/installed-dev
	$(BIN)/pytest -m cluster tests/cluster/test_conda.py

# Hours of work for two cores. It carries on where it was stopped.
ATLAS := $(addprefix results/atlas-,distilgpt2 distilbert distilbert-race flan-t5 flan-t5-prompt)
atlas: .venv/installed
	for preset in distilgpt2 fine-tuning small-dose distilbert distilbert-race flan-t5 flan-t5-prompt; do \
		$(BIN)/biasdial run atlas-$$preset --brief --max-threads 1 || exit; done
	rm -rf results/atlas
	$(BIN)/biasdial atlas $(ATLAS) --out results/atlas
	$(BIN)/python docs/findings/across_studies.py results/atlas $(ATLAS)

check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

perf: .venv/installed-perf
	$(BIN)/python perf/compare.py
	$(BIN)/python perf/memory.py

perf-study: .venv/installed-perf
	$(BIN)/python perf/studies.py

gpu:
	$(BARE) perf/gpu.py

perf-gpu:
	$(BARE) perf/shapes.py
	$(BARE) perf/memory.py

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "biasdial needs Python 3.11 or later. Name one with PYTHON=...")'
	$(PYTHON) -m venv .venv

.venv/installed: $(PINS) | $(BIN)/pip
	$(INSTALL) .
	@touch $@

.venv/installed-dev: $(PINS) | $(BIN)/pip
	$(INSTALL) ".[dev,inspect,lm-eval,slurm]"
	@touch $@ .venv/installed

.venv/installed-perf: $(PINS) | $(BIN)/pip
	$(INSTALL) ".[perf]"
	@touch $@
