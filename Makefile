PYTHON ?= python3
VENV ?= .venv
# TORCH=cpu installs torch without CUDA. It is not read from the environment, where it often names a version.
TORCH = default
# DVC runs each stage with the first python on PATH.
export PATH := $(abspath $(VENV))/bin:$(PATH)

PYTEST = pytest -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder
PIP = $(VENV)/bin/python -m pip
PINNED = install --constraint constraints.txt
# Forced, since an interrupted setup may have left the CUDA build, which has the same version.
CPU_TORCH = --force-reinstall --index-url https://download.pytorch.org/whl/cpu

ifeq ($(filter default cpu,$(TORCH)),)
$(error TORCH is "$(TORCH)"; write TORCH=cpu, or leave it out)
endif

.PHONY: repro test test-system test-gpu gpu study results check-metrics check-pins scale setup

repro: setup
	@# A downloaded zip has no git, and DVC must be told so.
	@test -e .git || dvc config --local core.no_scm true
	dvc repro

test: setup
	ruff check .
	ruff format --check .
	@# mypy would leave all cores but one idle, so it runs beside pytest. Either one fails the target.
	mypy & types=$$!; $(PYTEST) --ignore tests/end_to_end; status=$$?; wait $$types && exit $$status

# Whole projects, servers and clusters on loopback, and processes that are killed.
test-system: setup
	$(PYTEST) tests/end_to_end

# The GPU's tests and benchmark, and their cells in the results. It needs only torch, Triton, NumPy and PyArrow.
gpu:
	$(PYTHON) -m studies.gpu

# The same, after the tests that need the whole install. Without a GPU those would use the interpreter, and pass.
test-gpu: setup
	@python -c 'from docstrata.system.runtime import choose_device; choose_device("cuda"); import triton'
	pytest tests/ragged/gpu tests/members/encoder/test_batched.py
	python -m studies.gpu

# A cell whose data must be fetched by hand fails alone, and the tables are still written.
study: setup
ifeq ($(STUDY),suite)
	@# Not through DVC, which would repeat hours of the peers' runs after each change to the library.
	python -m studies.suite.run; status=$$?; python -m studies.summary && exit $$status
else
	@test -f "studies/$(STUDY)/dvc.yaml" || { echo "error: name a study, as in make study STUDY=han" >&2; exit 2; }
	dvc repro --keep-going studies/$(STUDY)/dvc.yaml; status=$$?; python -m studies.summary && exit $$status
endif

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

# Resolve the pins for each supported platform and Python, from the published metadata.
check-pins: $(VENV)/created
	$(VENV)/bin/python .ci/check_pins.py

setup: $(VENV)/installed

$(VENV)/created: constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))' || \
		{ echo "error: docstrata needs Python 3.11 to 3.14; name one, as in make setup PYTHON=python3.13" >&2; exit 2; }
	$(PYTHON) -m venv $(VENV)
	$(PIP) $(PINNED) uv
	touch $@

$(VENV)/installed: $(VENV)/created pyproject.toml
	@test "$(TORCH) $$(uname)" != "default Linux" || \
		echo "hint: with no NVIDIA GPU, stop this and add TORCH=cpu, as in make repro TORCH=cpu, to skip about 3 GB of CUDA"
	@# pip chooses the build of torch, so that its settings apply. The next command keeps that build.
	$(PIP) $(PINNED) --no-deps --no-compile $(if $(filter cpu,$(TORCH)),$(CPU_TORCH)) torch
	@# uv is quicker, but reads none of pip's settings. So pip takes over if it has its own index, or if uv fails.
	! $(PIP) config list | grep -Eq '\.(index-url|no-index)=' && \
		$(VENV)/bin/uv pip $(PINNED) --python $(VENV)/bin/python --system-certs --editable ".[dev]" || \
		$(PIP) $(PINNED) --no-compile --editable ".[dev]"
	@# Python compiles each module on its first import, unless told not to. Some files are not meant to compile.
	test -z "$$PYTHONDONTWRITEBYTECODE" || $(VENV)/bin/python -m compileall -qq -j 0 -x 'site-packages/.*/tests/' $(VENV)/lib || true
	touch $@
