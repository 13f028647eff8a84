"""`mlflow=True` and `--mlflow`, in a program that uses MLflow itself."""

import hashlib
import json
import os
import stat
from pathlib import Path

import mlflow
import pytest

import docstrata
from docstrata.steps.workflow.tracking import open_client
from docstrata.steps.workflow.tracking.store import artifact_location, is_local
from tests.corpora import QUICK, reviews

TEXTS, LABELS = reviews(40)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """MLflow keeps a program's choices in its module and in the environment."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(mlflow.tracking.fluent, "_active_experiment_id", None)
    yield
    mlflow.set_tracking_uri(None)
    os.environ.pop("MLFLOW_EXPERIMENT_ID", None)


def global_settings():
    run = mlflow.active_run()
    chosen = mlflow.is_tracking_uri_set(), mlflow.get_tracking_uri(), mlflow.get_active_model_id()
    environment = {name: value for name, value in os.environ.items() if "MLFLOW" in name}
    return chosen, run and run.info.run_id, environment


def train():
    before = global_settings()
    model = docstrata.train(TEXTS, LABELS, "majority", language="en", mlflow=True)
    assert global_settings() == before
    assert model.predict(TEXTS[:1])[0] in LABELS


def test_it_logs_under_the_callers_experiment_and_run(tmp_path):
    mlflow.set_tracking_uri(f"sqlite:///{tmp_path / 'theirs.db'}")
    client = mlflow.MlflowClient()
    experiment = mlflow.set_experiment("theirs").experiment_id
    train()
    [alone] = client.search_runs([experiment])
    assert "mlflow.parentRunId" not in alone.data.tags

    other = client.create_experiment("other")
    for _ in range(2):  # the same model is logged under each run that trains it
        with mlflow.start_run(experiment_id=other) as parent:
            train()
            assert client.get_run(parent.info.run_id).info.status == "RUNNING"
        [child] = client.search_runs([other], f"tags.mlflow.parentRunId = '{parent.info.run_id}'")
        assert child.info.status == "FINISHED" and "held_out_accuracy" in child.data.metrics
    served = mlflow.pyfunc.load_model(f"runs:/{child.info.run_id}/model")
    assert served.predict(TEXTS[:1])["label"][0] in LABELS
    assert client.get_experiment_by_name("docstrata") is None and not list(tmp_path.glob("mlflow.db*"))


def test_experiments_with_one_model_each_have_a_run(tmp_path, monkeypatch):
    for name in ("first", "second", "second"):
        monkeypatch.setenv("DVC_EXP_NAME", name)
        train()
    client = open_client(tmp_path)
    found = client.search_runs([client.get_experiment_by_name("docstrata").experiment_id])
    assert [run.info.run_name for run in found] == ["second", "first"]
    assert len({run.inputs.dataset_inputs[0].dataset.digest for run in found}) == 1


def test_a_store_that_fails_in_any_way_leaves_the_model(tmp_path, monkeypatch, caplog):
    (tmp_path / "damaged.db").write_text("not a database " * 100)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///damaged.db")
    train()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://[broken")
    train()
    assert caplog.text.count("so this run is not logged") == 2


def test_a_score_has_one_name_and_value_in_mlflow_and_in_the_metrics_file(cli, reviews_csv, tmp_path):
    settings = [f"-S{key}={value}" for key, value in (QUICK | {"train.epochs": 1}).items()]
    assert cli("train", reviews_csv, "--out", "model", "--mlflow", *settings).status == 0
    client = open_client(tmp_path)
    experiment = client.get_experiment_by_name("docstrata").experiment_id
    [run] = client.search_runs([experiment])
    assert run.info.start_time / 1000 < Path("model/model.json").stat().st_mtime
    [data] = [used.dataset for used in run.inputs.dataset_inputs]
    assert data.name == "reviews.csv"
    assert data.digest == hashlib.sha256(reviews_csv.read_bytes()).hexdigest()[:32]
    logged, stored = run.data.metrics, json.loads(Path("model/metrics.json").read_bytes())
    shared = logged.keys() & stored.keys()
    assert {"held_out_accuracy", "held_out_documents", "validation_accuracy"} <= shared
    assert {name: logged[name] for name in shared} == {name: stored[name] for name in shared}
    assert all(logged[f"test_{name}"] == stored[name] for name in stored.keys() - shared)
    assert logged["epoch_validation_accuracy"] < logged["validation_accuracy"]  # the network is half trained
    assert len(client.get_metric_history(run.info.run_id, "held_out_accuracy")) == 1
    [model] = client.search_logged_models([experiment])
    assert "held_out_accuracy" in {metric.key for metric in model.metrics}

    # The step cache is private, but another account may have to serve the logged model.
    (tmp_path / "ordinary").touch()
    ordinary = stat.S_IMODE((tmp_path / "ordinary").stat().st_mode)
    for name in ("model.json", "report.html"):
        assert {stat.S_IMODE(file.stat().st_mode) for file in Path("mlartifacts").rglob(name)} == {ordinary}


@pytest.mark.parametrize("store", ["postgresql+psycopg2://host/runs", "mysql://host/runs", "sqlite:///a.db"])
def test_any_database_keeps_its_artifacts_in_the_project(store, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store)
    assert artifact_location(tmp_path) == (tmp_path / "mlartifacts").as_uri()


def test_a_store_is_local_only_if_its_artifacts_are_too():
    assert is_local("sqlite:////project/mlflow.db", "file:///project/mlartifacts/1")
    assert is_local("sqlite:////project/mlflow.db", "/project/mlruns/1")
    assert not is_local("sqlite:////project/mlflow.db", "s3://bucket/1")
    assert not is_local("http://127.0.0.1:5000", "file:///mnt/team/1")
    assert not is_local("postgresql://host/runs", "file:///project/mlartifacts/1")
