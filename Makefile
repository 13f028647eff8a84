PYTHON ?= python3
VENV ?= .venv
# DVC runs each stage with the first python on PATH.
export PATH := $(abspath $(VENV))/bin:$(PATH)

PYTEST = pytest -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

.PHONY: repro test test-system study results check-metrics scale setup

repro: setup
	@# A downloaded zip has no git, and DVC must be told so.
	@test -e .git || dvc config --local core.no_scm true
	dvc repro

test: setup
	ruff check .
	ruff format --check .
	mypy
	$(PYTEST) --ignore tests/system

# Whole projects, servers and clusters on loopback, and processes that are killed.
test-system: setup
	$(PYTEST) tests/system

# A cell whose data must be fetched by hand fails alone, and the tables are still written.
study: setup
	@test -f "studies/$(STUDY)/dvc.yaml" || { echo "error: name a study, as in make study STUDY=han" >&2; exit 2; }
	dvc repro --keep-going studies/$(STUDY)/dvc.yaml; status=$$?; python -m studies.summary && exit $$status

results: setup
	python -m studies.summary

# Run every stage anew, and fail if the scores are not close to the committed ones.
check-metrics: setup
	rm -f metrics-diff.md
	dvc repro --force
	dvc metrics diff --all --md > metrics-diff.md
	cat metrics-diff.md
	dvc metrics diff --all --json | python -m studies.tolerance

# Each stage's time and memory on a small and a large corpus.
scale: setup
	python -m studies.scale

setup: $(VENV)/installed

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --constraint constraints.txt --editable ".[dev]"
	touch $@
