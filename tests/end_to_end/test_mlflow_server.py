"""A real MLflow server on loopback, which goes away and comes back."""

import os
import re
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import mlflow
import pyarrow.parquet as pq
import pytest

import docstrata
from docstrata.config.resolve import resolve
from docstrata.config.workspace import Workspace
from docstrata.steps import plan, train
from docstrata.steps.workflow.runner import Runner
from docstrata.steps.workflow.tracking import Tracker, live_run, try_to_complete_run
from tests.corpora import QUICK, reviews, write_csv


@contextmanager
def server(folder, port):
    """Yields a function that kills it."""
    command = (
        f"mlflow server --host 127.0.0.1 --port {port} --workers 1 --backend-store-uri sqlite:///team.db"
    )
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    process = subprocess.Popen(command.split(), cwd=folder, env=environment, start_new_session=True)

    def kill():
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    try:
        while process.poll() is None:
            with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.2)
        yield kill
    finally:
        kill()


@pytest.fixture
def port(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        number = probe.getsockname()[1]
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{number}")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield number
    mlflow.set_tracking_uri(None)


def test_training_outlives_the_server_and_is_logged_when_it_is_back(tmp_path, reviews_csv, port, caplog):
    work = Workspace(tmp_path, tmp_path)
    settings = {"data.name": "file", "data.path": str(reviews_csv), "model.name": "han", "report.mistakes": 0}
    plan.run(work, resolve(QUICK | settings | {"train.epochs": 3}))
    runner = Runner(work, None)
    with live_run(work) as on_epoch:  # down from the start
        runner.run("train", on_epoch=on_epoch)
    shutil.rmtree(work.model)

    with server(tmp_path, port) as kill, live_run(work) as on_epoch:
        train.run(work, lambda epoch: (on_epoch(epoch), kill()))
    runner.run("evaluate")
    trained_by = 1000 * time.time()
    assert try_to_complete_run(work) is None
    assert caplog.text.count("the next `dvc repro`") == 3

    with server(tmp_path, port):
        run = try_to_complete_run(Workspace(tmp_path, tmp_path))
        tracker = Tracker(tmp_path)
        (found,) = tracker.client.search_runs([tracker.experiment])
        assert (found.info.run_id, found.info.status) == (run, "FINISHED")
        assert found.info.start_time < found.info.end_time < trained_by  # the outage is no part of the run
        assert [point.step for point in tracker.client.get_metric_history(run, "train_loss")] == [1, 2, 3]
        assert "report.html" in {artifact.path for artifact in tracker.client.list_artifacts(run)}
    assert not (tmp_path / "mlflow.db").exists()


def test_a_server_receives_no_documents_text(tmp_path, port, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts = [f"{text} Signed zqx{row}vk." for row, text in enumerate(reviews(100)[0])]
    labels = ["ab"[row % 3 % 2] for row in range(100)]  # so that there are mistakes to quote
    write_csv(tmp_path / "reviews.csv", ["text", "label"], zip(texts, labels, strict=True))
    (store := tmp_path / "server").mkdir()
    with server(store, port):
        assert (
            "MLflow run"
            in cli("train", "reviews.csv", "--out", "model", "--mlflow", "-Smodel.encoder=none").err
        )
        docstrata.train(texts, labels, settings={"model.encoder": "none"}, mlflow=True)
    assert b"zqx" in (tmp_path / "model-mistakes.html").read_bytes()
    assert len(list(store.rglob("MLmodel"))) == 2 and list(store.rglob("report.html"))
    for file in filter(Path.is_file, store.rglob("*")):
        if file.suffix == ".parquet":
            assert "zqx" not in str(pq.read_table(file).to_pydict()), file
        assert not re.search(rb"zqx\d+vk", file.read_bytes()), file
