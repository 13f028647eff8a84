"""What users stored with the release, 236dbd6, still opens, and its presets still train as they did."""

import json
import pickle
import tarfile

import numpy as np
import pytest
from sklearn.base import clone

import docstrata
from docstrata.config.resolve import read_params, resolve
from docstrata.steps.workflow.runner import open_runner
from tests.corpora import write_csv
from tests.extras import skip_without_gensim
from tests.release.cases import NEW_TEXTS, STORED, seeded_losses, three_classes

LOSSES = json.loads((STORED / "losses.json").read_bytes())
ESTIMATORS = json.loads((STORED / "estimators.json").read_bytes())
PARTS = json.loads((STORED / "parts.json").read_bytes())
LOGGED = json.loads((STORED / "logged.json").read_bytes())


@pytest.fixture(scope="module")
def shared_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("losses")


@pytest.mark.parametrize("preset", LOSSES)
def test_a_presets_seeded_losses_are_the_releases(preset, shared_folder, monkeypatch):
    if preset == "paragraph-vector":
        skip_without_gensim()
    chosen = {"model.name": preset, "train.warmup": 0, "train.adversarial_cap": 0}  # as in the release
    if resolve(chosen).model.units == "edus":
        chosen["parse.path"] = str(STORED / "trees.rsd")  # its parser's
        chosen |= {"parse.conversion": "li", "model.output_gate_bias": 0, "train.relations_rate": 1}
    if resolve(chosen).model.recipe:  # the release also stored the n-grams that a single document holds
        monkeypatch.setattr("docstrata.members.ngrams.counting.FEWEST_DOCUMENTS", 1)
    # The last loss is the whole stack's, whose n-gram member the release did not fit in folds.
    compared = slice(-1 if preset == "strata" else None)
    found = seeded_losses(shared_folder, chosen | {"model.encoder": "none"})
    assert found[compared] == pytest.approx(LOSSES[preset][compared], abs=2e-4)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_pickled_estimator_predicts_explains_saves_and_clones(name, tmp_path):
    estimator, recorded = pickle.loads((STORED / f"{name}.pickle").read_bytes()), ESTIMATORS[name]
    assert estimator.predict(NEW_TEXTS).tolist() == recorded["labels"]
    np.testing.assert_allclose(estimator.predict_proba(NEW_TEXTS), recorded["probabilities"], atol=1e-5)

    why, expected = estimator.classifier_.explain(NEW_TEXTS[0]).to_dict(), recorded["explanation"]
    assert why["sources"] == pytest.approx(expected["sources"], abs=1e-4)
    for unit, recorded_unit in zip(why["units"], expected["units"], strict=True):
        assert unit["words"] == [pytest.approx(word, abs=1e-4) for word in recorded_unit["words"]]
        released = {key: unit[key] for key in recorded_unit}
        assert released | {"words": 0} == pytest.approx(recorded_unit | {"words": 0}, abs=1e-4)

    estimator.classifier_.save(tmp_path / "model")
    for again in (docstrata.load(tmp_path / "model"), pickle.loads(pickle.dumps(estimator))):
        assert list(again.predict(NEW_TEXTS)) == recorded["labels"]
    assert clone(estimator).get_params() == estimator.get_params()


@pytest.mark.parametrize("name", PARTS)
def test_a_pickle_with_a_rarer_part_opens_whole(name, tmp_path):
    if name.startswith("paragraph"):
        skip_without_gensim()
    with tarfile.open(STORED / "parts.tar.xz") as archive:
        estimator = pickle.load(archive.extractfile(f"{name}.pickle"))
    estimator.classifier_.save(tmp_path / "model")
    for model in (estimator, docstrata.load(tmp_path / "model"), pickle.loads(pickle.dumps(estimator))):
        found = model.predict_proba(PARTS[name]["texts"])
        np.testing.assert_allclose(found, PARTS[name]["probabilities"], atol=1e-5)


def test_a_logged_model_answers_with_todays_library(tmp_path):
    import mlflow
    import pandas as pd

    with tarfile.open(STORED / "mlflow.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    [described] = tmp_path.rglob("MLmodel")
    answers = mlflow.pyfunc.load_model(str(described.parent)).predict(pd.DataFrame({"text": NEW_TEXTS}))
    assert answers.to_dict("list") == {name: pytest.approx(each, abs=1e-5) for name, each in LOGGED.items()}


def test_a_params_file_still_trains(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_csv(tmp_path / "reviews.csv", ["text", "label"], zip(*three_classes(60), strict=True))
    with open_runner(resolve(read_params(STORED / "params.yaml"))) as runner:
        runner.run("evaluate", report=False)
        model = docstrata.load(runner.work.model)
    assert (model.description.model.name, model.description.model.hidden) == ("han", 6)
    assert model.predict_table(NEW_TEXTS).column_names == list(LOGGED)
