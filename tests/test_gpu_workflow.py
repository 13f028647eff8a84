"""The workflow's check of the log, on the messages that the library really writes."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from ruamel.yaml import YAML

from docstrata.members.network.training.cuda.graphs import GraphStepper
from docstrata.ragged import backends
from docstrata.ragged.gpu.checked import CheckedBackend
from docstrata.ragged.reference import ReferenceBackend
from tests.ragged.gpu.samples import make_corpus, make_network, train

WORKFLOW = Path(__file__).parents[1] / ".github/workflows/reproduce.yml"
DATA, CPU = make_corpus(4, most_units=2, most_words=2), torch.device("cpu")


class Unfinished(ReferenceBackend):
    name, attend = "triton", None


def passes(log, folder):
    steps = YAML(typ="safe").load(WORKFLOW)["jobs"]["reproduce"]["steps"]
    (script,) = [step["run"] for step in steps if step.get("name") == "Refuse a fall-back"]
    (folder / "reproduce.log").write_text(log)
    return subprocess.run(["bash", "-e", "-c", script], cwd=folder, capture_output=True).returncode == 0


def lose_triton(monkeypatch):
    monkeypatch.setitem(sys.modules, "docstrata.ragged.gpu.backend", None)
    backends._gpu_backend(CPU)


def fail_a_kernel(_):
    make_network("han")[0](DATA.corpus.batch(np.arange(4)), CheckedBackend(Unfinished(), CPU))


def fail_a_graph(_):
    network, settings = make_network("han")
    train(GraphStepper(network, ReferenceBackend(), settings, recorder=None), DATA, [[1, 2]])


@pytest.mark.parametrize("fall_back", [lose_triton, fail_a_kernel, fail_a_graph])
def test_each_fall_back_fails_the_workflow(fall_back, monkeypatch, caplog, tmp_path):
    started = "training on cuda:0 by the triton path, in batches of 32\n"
    assert passes(started, tmp_path)
    fall_back(monkeypatch)
    assert not passes(started + caplog.text, tmp_path)


def test_so_does_a_run_that_never_used_the_kernels(tmp_path):
    assert not passes("training on cuda:0 by the reference path, in batches of 32\n", tmp_path)


def test_only_those_who_can_push_trigger_our_own_runner():
    triggers = set()
    for file in WORKFLOW.parent.iterdir():
        workflow = YAML(typ="safe").load(file)
        if any("self-hosted" in job["runs-on"] for job in workflow["jobs"].values()):
            triggers |= set(workflow["on"])
    assert triggers == {"push", "workflow_dispatch"}
