"""Two CPU processes on loopback, through the train stage's own command."""

import os
import subprocess
import sys
from pathlib import Path

import safetensors.torch
import torch

from docstrata.config.resolve import resolve
from docstrata.config.workspace import Workspace
from docstrata.steps import plan
from docstrata.steps.workflow.runner import Runner
from docstrata.steps.workflow.tracking import Tracker
from docstrata.system.storage import read_json
from tests.corpora import QUICK, reviews, write_csv

ON_LOOPBACK = "--rdzv-backend c10d --rdzv-endpoint 127.0.0.1:0 --local-addr 127.0.0.1"
# Plain SGD, so that equal weights mean equal gradients. A batch of 53 leaves the processes uneven
# parts, and the last of the 160 documents leaves one of them none.
SETTINGS = QUICK | {
    "train.optimizer": "sgd",
    "train.momentum": 0.0,
    "train.lr": 0.5,
    "train.pretrained_lr": 0.5,
    "train.clip": 0.0,
    "train.epochs": 2,
    "train.batch_size": 53,
    "train.token_budget": 300,
    "model.dropout": 0.0,
    "data.split": "split",
}


def test_two_processes_train_as_one_does(tmp_path):
    parts = ["train"] * 160 + ["validation"] * 20 + ["test"] * 20
    rows = zip(*reviews(200), parts, strict=True)
    reviews_csv = write_csv(tmp_path / "reviews.csv", ["text", "label", "split"], rows)
    work = Workspace(tmp_path, tmp_path)
    plan.run(work, resolve(SETTINGS | {"data.name": "file", "data.path": str(reviews_csv)}))
    Runner(work, None).run("train")
    assert read_json(work.metrics / "data.json")["parts"]["train"] % 53 == 1
    weights, history = work.model / "weights.safetensors", work.data / "history.json"
    expected = safetensors.torch.load(weights.read_bytes()), read_json(history)["epochs"]
    weights.unlink()

    environment = {
        "DOCSTRATA_TORCHRUN": f"--nproc-per-node 2 {ON_LOOPBACK}",
        "DOCSTRATA_DEVICE": "cpu",
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
        "PYTHONPATH": str(Path(__file__).parents[2]),
    }
    result = subprocess.run(
        [sys.executable, "-m", "stages.train"],
        cwd=tmp_path,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stderr
    assert "2 processes" in result.stderr
    actual = safetensors.torch.load(weights.read_bytes()), read_json(history)["epochs"]
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-5)
    tracker = Tracker(tmp_path)
    assert [run.info.status for run in tracker.client.search_runs([tracker.experiment])] == ["FINISHED"]
