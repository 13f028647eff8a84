"""What users stored with release 0.2.0 still opens, and gives the answers that it gave then."""

import json
import pickle
import tarfile
from pathlib import Path

import pytest
from sklearn.base import clone

import docstrata
from docstrata.config.resolve import read_params, resolve
from docstrata.steps.workflow.runner import open_runner
from tests.corpora import reviews, write_csv
from tests.format_3.record import NEW_TEXTS, answers_of

HERE = Path(__file__).parent
RECORDED = json.loads((HERE / "answers.json").read_bytes())
# The encoder's int8 products are rounded differently on other processors.
WITH_ENCODER, WITHOUT_ENCODER = 0.03, 1e-5


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format_3")
    with tarfile.open(HERE / "stored.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


def assert_as_recorded(found, recorded, tolerance, path=""):
    """Later releases may add fields, but each recorded one keeps its value."""
    if isinstance(recorded, dict):
        for key, value in recorded.items():
            assert_as_recorded(found[key], value, tolerance, f"{path}/{key}")
    elif isinstance(recorded, list):
        assert len(found) == len(recorded), path
        for index, value in enumerate(recorded):
            assert_as_recorded(found[index], value, tolerance, f"{path}/{index}")
    elif isinstance(recorded, float):
        assert found == pytest.approx(recorded, abs=tolerance), path
    else:
        assert found == recorded, path


def test_the_stored_folders_hold_every_kind_of_member(stored):
    assert RECORDED["texts"] == NEW_TEXTS
    models = {name: docstrata.load(stored / name).model for name in RECORDED["folders"]}
    assert {model.description.target for model in models.values()} == {"label", "labels", "number"}
    assert set(models["cascade"].members) == {"network", "ngrams", "encoder"}
    assert models["cascade"].description.cascade


@pytest.mark.parametrize("name", RECORDED["folders"])
def test_a_folder_gives_its_old_answers_and_again_once_saved_or_pickled(name, stored, tmp_path):
    model = docstrata.load(stored / name)
    model.save(tmp_path / "saved")
    for opened in (model, docstrata.load(tmp_path / "saved"), pickle.loads(pickle.dumps(model))):
        assert_as_recorded(answers_of(opened), RECORDED["folders"][name], WITH_ENCODER)


@pytest.mark.parametrize("name", RECORDED["estimators"])
def test_a_pickled_estimator_gives_its_old_answers(name, stored):
    estimator = pickle.loads((stored / f"{name}.pickle").read_bytes())
    found = {"predicted": estimator.predict(NEW_TEXTS).tolist()}
    if name != "regressor":
        found["probabilities"] = estimator.predict_proba(NEW_TEXTS).tolist()
    tolerance = WITH_ENCODER if name == "classifier" else WITHOUT_ENCODER
    assert_as_recorded(found, RECORDED["estimators"][name], tolerance)
    assert clone(estimator).get_params() == estimator.get_params()


def test_a_logged_model_gives_its_old_answers(stored):
    import mlflow

    [described] = stored.rglob("MLmodel")
    answers = mlflow.pyfunc.load_model(str(described.parent)).predict(NEW_TEXTS)
    assert_as_recorded(answers.to_dict("list"), RECORDED["logged"], WITHOUT_ENCODER)


def test_a_params_file_still_trains_and_its_run_can_be_compared(stored, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    write_csv(tmp_path / "reviews.csv", ["text", "label"], zip(*reviews(120), strict=True))
    with open_runner(resolve(read_params(stored / "project/params.yaml"))) as runner:
        runner.run("evaluate", report=False)
        model = docstrata.load(runner.work.model)
    assert model.predict(NEW_TEXTS[:2]) == RECORDED["logged"]["label"][:2]

    run = stored / "project/predictions.parquet"
    assert json.loads(cli("compare", run, run, "--json").out)["documents"] > 0
