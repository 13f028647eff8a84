import json
import shutil
import tarfile
from importlib.util import find_spec
from pathlib import Path

import mlflow
import pandas as pd
import pytest

import docstrata
from docstrata.steps.workflow.logged_model import log_model
from docstrata.steps.workflow.tracking import Tracker
from docstrata.steps.workflow.tracking.failures import tolerating_outage
from tests.release.cases import NEW_TEXTS, STORED


@pytest.fixture
def project(tmp_path):
    """The release made this store, in a folder that no longer exists."""
    with tarfile.open(STORED / "mlflow.tar.xz") as archive:
        archive.extractall(tmp_path / "my project", filter="data")
    return tmp_path / "my project"


def use_the_store_of(tracker, monkeypatch):
    """MLflow's own functions find `runs:/` addresses through the environment."""
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracker.client.tracking_uri)


def logged(folder, project, monkeypatch):
    tracker = Tracker(project)
    run = tracker.start({"model.name": "strata"})
    log_model(run, folder, tracker.client)
    use_the_store_of(tracker, monkeypatch)
    return f"runs:/{run}/model"


def test_the_runs_of_a_sweep_share_a_parent(tmp_path, monkeypatch):
    tracker, parents = Tracker(tmp_path), []
    for name in ("grid-1", "grid-12", "other-1", "level-hoop"):
        monkeypatch.setenv("DVC_EXP_NAME", name)
        run = tracker.client.get_run(tracker.start({"model.name": "han"}))
        parents.append(run.data.tags.get("mlflow.parentRunId"))
    assert parents[0] == parents[1] != parents[2] and parents[3] is None
    assert tracker.client.get_run(parents[0]).info.run_name == "grid"


def test_a_relative_database_lies_in_the_project(project, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # as in an experiment's temporary copy
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///mlflow.db")
    tracker = Tracker(project)
    assert len(tracker.client.search_runs([tracker.experiment])) == 1
    assert list(tmp_path.iterdir()) == [project]


def test_a_moved_or_copied_project_opens_its_artifacts(project, tmp_path, monkeypatch):
    tracker = Tracker(project)
    [run] = tracker.client.search_runs([tracker.experiment])
    assert run.info.run_name == "han" and "test_accuracy" in run.data.metrics
    use_the_store_of(tracker, monkeypatch)
    assert "accuracy" in mlflow.artifacts.load_dict(f"runs:/{run.info.run_id}/test.json")
    mlflow.register_model(f"runs:/{run.info.run_id}/model", "reviews")

    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    tracker = Tracker(copy := shutil.copytree(project, tmp_path / "copy"))
    shutil.rmtree(project)
    use_the_store_of(tracker, monkeypatch)
    for uri in (f"runs:/{run.info.run_id}/model", "models:/reviews/1"):
        assert (
            Path(mlflow.artifacts.download_artifacts(uri, dst_path=tmp_path / uri[:4])) / "MLmodel"
        ).exists()
    tracker.client.log_text(new := tracker.start({"model.name": "han"}), "text", "note.txt")
    assert (copy / "mlartifacts" / new / "artifacts/note.txt").exists() and not project.exists()


def test_a_project_that_shares_a_database_leaves_the_others_artifacts(project, tmp_path, monkeypatch):
    use_the_store_of(Tracker(project), monkeypatch)
    tracker = Tracker(tmp_path)
    assert tracker.client.get_experiment(tracker.experiment).artifact_location.startswith(project.as_uri())


@pytest.mark.parametrize(
    ("uri", "words"),
    [
        ("postgresql+psycopg2://me:hunter2@127.0.0.1:1/runs", "install psycopg2-binary"),
        ("postgresql://me:hunter2@127.0.0.1:1/runs", "install psycopg"),
        ("postgres://me:hunter2@127.0.0.1:1/runs", "must be an http"),
        ("s3://127.0.0.1/runs", "must be an http"),
        ("http://me:hunter2@127.0.0.1:1", "open http://127.0.0.1:1/#/experiments"),
    ],
)
def test_ui_answers_an_address_in_one_line_with_no_password(uri, words, cli, monkeypatch):
    if any(map(find_spec, ("psycopg", "psycopg2", "boto3"))):
        pytest.skip("needs the drivers to be missing")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    result = cli("ui")
    [line] = (result.out + result.err).splitlines()
    assert words in line and "hunter2" not in line


@pytest.mark.skipif(find_spec("boto3") is not None, reason="needs the driver to be missing")
def test_artifacts_on_s3_name_their_driver(project, monkeypatch, caplog):
    monkeypatch.setenv("MLFLOW_S3_ENDPOINT_URL", "http://127.0.0.1:1")
    client = Tracker(project).client
    run = client.create_run(client.create_experiment("remote", "s3://bucket/runs")).info.run_id
    with tolerating_outage():
        client.log_text(run, "text", "note.txt")
    assert "install boto3" in caplog.text


def test_the_logged_model_takes_a_list_or_a_table(project, model_folder, monkeypatch):
    served = mlflow.pyfunc.load_model(logged(model_folder, project, monkeypatch))
    expected = docstrata.load(model_folder).predict_table(NEW_TEXTS).to_pandas()
    table = pd.DataFrame({"id": "a", "text": NEW_TEXTS})
    for texts in (list(NEW_TEXTS), table, table["text"], table.to_dict("records")):
        pd.testing.assert_frame_equal(served.predict(texts), expected)
    with pytest.raises(mlflow.MlflowException, match="text"):
        served.predict(table[["id"]])


def test_the_logged_model_requires_its_languages_tokenizer(project, model_folder, tmp_path, monkeypatch):
    described = shutil.copytree(model_folder, tmp_path / "model") / "model.json"
    settings = json.loads(described.read_bytes())
    settings["tokenize"] |= {"language": "ja", "rules": 1}
    described.write_text(json.dumps(settings))
    needs = Path(
        mlflow.pyfunc.get_model_dependencies(logged(described.parent, project, monkeypatch))
    ).read_text()
    assert "sudachipy" in needs and "sudachidict-core" in needs
