"""The GPU's command, with the CPU and Triton's interpreter in the GPU's place."""

import json
import os
import shutil
import subprocess
import time
import venv
from importlib import metadata
from pathlib import Path

import pytest
import torch
from packaging.requirements import Requirement

from docstrata.benchmark.timing import FAMILIES
from docstrata.ragged.reference import ReferenceBackend
from docstrata.system.storage import read_json
from studies.gpu import __main__ as command
from studies.gpu import prepare, stored
from studies.gpu.tables import write_pages
from tests import faults

pytest.importorskip("triton")
from studies.gpu import checks, jobs, run

REHEARSAL = """
import importlib.util, sys
from pathlib import Path
from studies.gpu import checks, jobs
from studies.gpu.run import run
from tests import faults

assert not any(map(importlib.util.find_spec, ["pydantic", "pytest", "typer", "regex", "numba", "joblib"]))
tests = {
    "kernels": (checks.kernels, ["cpu", 3, [2, 0, 1]]),
    "network": (checks.network, ["cpu", "discourse-han"]),
    "a crash": (faults.segfault, []),
}
timings = {"han": (jobs.speed, ["cpu", "han", 1])}
sys.exit(0 if run("cpu", tests, timings, 900, Path("studies/gpu/results.json")) else 7)
"""


def needed_by(*names):
    """Return the installed distributions that these bring with them."""
    found = {}
    waiting = list(names)
    for name in waiting:
        if name not in found:
            found[name] = metadata.distribution(name)
            needs = map(Requirement, found[name].requires or [])
            waiting += [need.name for need in needs if not need.marker or need.marker.evaluate({"extra": ""})]
    return found.values()


@pytest.fixture
def bare_node(tmp_path):
    """Return a function that runs a Python that has only four packages, in a copy of the project."""
    venv.create(tmp_path / "venv", symlinks=True)
    (packages,) = (tmp_path / "venv").glob("lib/*/site-packages")
    for distribution in needed_by("torch", "triton", "numpy", "pyarrow"):
        for name in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            if not (packages / name).exists():
                (packages / name).symlink_to(distribution.locate_file(name))
    project = tmp_path / "project"
    for name in ("studies/gpu", "stages", "docs"):
        shutil.copytree(faults.ROOT / name, project / name, ignore=shutil.ignore_patterns("results.json"))
    for name in ("pipeline", "tests", "studies/__init__.py"):
        (project / name).symlink_to(faults.ROOT / name)
    # The CPU's own kernels would need Numba.
    variables = os.environ | {"PYTHONPATH": "", "DOCSTRATA_PATH": "reference", "TRITON_INTERPRET": "1"}

    def python(*arguments, unset=None):
        program = [tmp_path / "venv/bin/python", *arguments]
        kept = {name: value for name, value in variables.items() if name != unset}
        return subprocess.run(program, cwd=project, env=kept, capture_output=True, text=True)

    return python


def test_a_bare_node_runs_the_tests_and_the_benchmark_and_writes_the_cells(bare_node, tmp_path):
    done = bare_node("-c", REHEARSAL)
    assert done.returncode == 7, done.stderr
    results = read_json(tmp_path / "project/studies/gpu/results.json")
    assert results["tests"] == {
        "kernels": {"value": None},
        "network": {"value": None},
        "a crash": {"failure": "its process was ended by SIGSEGV"},
    }
    timing = results["speed"]["han"]["value"]["train"]
    n_tokens = stored.reviews("han")[0].word_counts[:64].sum()
    assert timing["tokens_per_s"] * timing["ms"] == pytest.approx(1000 * n_tokens)

    done = bare_node("-m", "studies.gpu", unset="OMP_NUM_THREADS")
    assert done.returncode == 0, done.stderr
    speed_up = f"{timing['baseline_ms'] / timing['ms']:.1f}×"
    assert f"| 2 of 3 passed | {speed_up} |" in (tmp_path / "project/docs/results.md").read_text()
    page = (tmp_path / "project/studies/gpu/README.md").read_text()
    assert f"| {speed_up} |" in page and "| `strata` | not run |" in page and "| a crash | failed: " in page


def test_the_pages_hold_the_recorded_results_and_no_others(tmp_path):
    results = read_json(command.RESULTS) if command.RESULTS.exists() else {}
    for page in command.PAGES:
        copy = Path(shutil.copy(page, tmp_path))
        write_pages([copy], results)
        assert copy.read_text() == page.read_text()


def test_the_stored_presets_are_todays():
    assert read_json(stored.PRESETS) == json.loads(json.dumps(prepare.presets())), (
        "run python -m studies.gpu.prepare"
    )


@pytest.mark.parametrize("name", stored.preset_names())
def test_the_stored_settings_are_all_that_a_network_reads(name):
    settings = stored.preset(name, {"model.hidden": 2, "model.filters": 2, "embed.width": 3})
    network = checks._build(settings, "cpu")
    assert checks._logits_and_gradients(network, ReferenceBackend())["gradients"].any()


@pytest.mark.parametrize("name", FAMILIES)
def test_the_stored_shapes_are_whole_reviews(name):
    corpus, n_words = stored.reviews(name)
    assert len(corpus) == 20 * 64 and 200 < corpus.word_counts.mean() < 350 and corpus.words.max() < n_words
    assert (corpus.sentence_lengths is not None) == (stored.preset(name).model.context == "sentence")


def test_a_wrong_backend_fails_its_test(monkeypatch):
    class Wrong(ReferenceBackend):
        def attend(self, states, *rest):
            return super().attend(1.2 * states, *rest)

    monkeypatch.setattr(checks, "choose_backend", lambda _: Wrong())
    monkeypatch.setattr(checks, "TritonBackend", Wrong)
    with pytest.raises(AssertionError, match="the error in attention"):
        checks.kernels("cpu", 3, [2, 0, 1])
    with pytest.raises(AssertionError, match="from plain PyTorch"):
        checks.network("cpu", "han")


def test_a_fall_back_fails_its_job():
    with pytest.raises(RuntimeError, match="slower reference path"):
        jobs._without_fall_back("docstrata.ragged.gpu.checked:fall_back", ["a reason"])


def test_what_the_time_does_not_reach_is_not_run(tmp_path):
    assert jobs.run((faults.segfault, []), time.monotonic()) == {}
    assert not run.run("cpu", run.all_tests("cpu"), run.all_timings("cpu"), 0, tmp_path / "results.json")
    page = Path(shutil.copy(command.PAGES[1], tmp_path))
    write_pages([page], read_json(tmp_path / "results.json"))
    assert "| not run | not run | not run | not run |" in page.read_text()


def test_with_a_gpu_the_command_records_and_reports_a_failure(monkeypatch, tmp_path):
    page = Path(shutil.copy(command.PAGES[1], tmp_path))
    monkeypatch.setattr(command, "PAGES", [page])
    monkeypatch.setattr(command, "RESULTS", tmp_path / "results.json")
    monkeypatch.setattr(command, "choose_device", lambda: torch.device("cuda"))
    monkeypatch.setattr(run, "versions", lambda device: {"card": f"the card at {device}"})
    monkeypatch.setattr(jobs, "run", lambda job, _: {"failure": "no"} if "han" in job[1] else {})
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setattr("sys.argv", ["gpu"])
    assert not command.main()
    n_tests = len(run.all_tests("cuda"))
    assert f"| the card at cuda:0 | 0 of {n_tests} passed | failed | failed |" in page.read_text()
