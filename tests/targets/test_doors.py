"""Several labels and a number, through each command, kind of model and Python interface."""

import csv
import json
import pickle
import sys
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.utils import estimator_checks

import docstrata
from docstrata.api.training import train_on_file
from docstrata.config.resolve import resolve
from docstrata.corpus.parts import Parts
from docstrata.steps.workflow.runner import open_runner
from tests.corpora import QUICK, scored, tagged, write_csv

NGRAMS = {"model.encoder": "none", "model.ngram_search": False}
CORPORA = {"labels": tagged, "number": scored}
METRICS = {"labels": "micro_f1", "number": "mae"}


def is_learned(target, predicted, truth):
    if target == "number":
        return np.abs(np.subtract(predicted, truth)).mean() < 6  # the median would be off by 9
    return np.mean([given == true for given, true in zip(predicted, truth, strict=True)]) > 0.8


def table(path, target, count, seed=0):
    texts, labels = CORPORA[target](count, seed)
    cells = [str(each).replace(".", ",") if target == "number" else ";".join(each) or "[]" for each in labels]
    return write_csv(path, ["text", "label"], zip(texts, cells, strict=True))


@pytest.fixture(scope="module", params=list(CORPORA))
def trained(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(target := request.param)
    file = table(folder / "train.csv", target, 200)
    train_on_file(resolve({"data.name": "file", "data.path": str(file), **NGRAMS}), folder / "model")
    return target, folder / "model", table(folder / "new.csv", target, 100, seed=1)


def test_predict_and_evaluate(cli, trained, tmp_path):
    target, model, file = trained
    cli("predict", model, file, "--out", out := tmp_path / "out.jsonl")
    rows = list(map(json.loads, out.read_text().splitlines()))
    columns = ["value", "low", "high"] if target == "number" else ["labels", "p_room", "p_soup", "p_waiter"]
    assert list(rows[0]) == ["row", *columns, "note"]
    truth, scores = CORPORA[target](100, 1)[1], json.loads(cli("evaluate", model, file, "--json").out)
    assert is_learned(target, [row[columns[0]] for row in rows], truth)
    if target == "number":
        covered = [row["low"] <= true <= row["high"] for row, true in zip(rows, truth, strict=True)]
        assert scores["coverage"] == np.mean(covered) > 0.65 and scores["mae"] < scores["majority_mae"] / 2
    else:
        assert (
            [] in [row["labels"] for row in rows] and scores["micro_f1"] > 0.95 > scores["majority_micro_f1"]
        )
    assert ("intervals hold" if target == "number" else "Micro-F1") in (model / "report.html").read_text()


def test_explanations_add_up_for_each_label_and_in_the_numbers_units(cli, trained, tmp_path):
    target, folder, _ = trained
    why = docstrata.load(folder).explain("The soup was bad. The room was bad.")
    if target == "number":
        assert sum(why.sources.values()) == pytest.approx(why.value) and why.low <= why.value <= why.high
        assert sum(word.contribution for word in why.words) == pytest.approx(why.sources["ngrams"], abs=1e-3)
    else:
        assert sorted(each.label for each in (why, *why.others)) == why.labels == ["room", "soup"]
        for each in (why, *why.others):
            assert max(each.words, key=lambda word: word.contribution).text == each.label
            assert sum(each.sources.values()) == pytest.approx(
                np.log(each.confidence / (1 - each.confidence)), abs=1e-3
            )
    wrong = write_csv(
        tmp_path / "wrong.csv",
        ["text", "label"],
        [["The soup was bad.", "2000" if target == "number" else "room"]],
    )
    cli("explain", folder, wrong, "--mistakes", "--out", out := tmp_path / "why.html")
    assert (
        "✗" in out.read_text() and ("80% interval" if target == "number" else "not given") in out.read_text()
    )


def test_compare_takes_models_predictions_and_runs(cli, trained, tmp_path):
    target, model, file = trained
    key = METRICS[target]
    cli("predict", model, file, "--keep", "label", "--out", out := tmp_path / "out.csv")
    own = json.loads(cli("evaluate", model, file, "--json").out)[key]
    for arguments in ([model, out, file], [out, out]):
        result = json.loads(cli("compare", *arguments, "--json").out)
        assert [result[f"first_{key}"], result[f"second_{key}"]] == pytest.approx([own, own])
    summaries = {}
    for name in ("tfidf-svm", "majority"):
        ran = cli(
            "repeat",
            file,
            "--folds",
            2,
            "--model",
            name,
            "--out",
            tmp_path / name,
            "--cache",
            tmp_path / "cache",
        )
        assert ran.status == 0 and "95% interval over 100 documents" in ran.out
        summaries[name] = json.loads((tmp_path / name / "summary.json").read_text())
    result = json.loads(cli("compare", tmp_path / "tfidf-svm", tmp_path / "majority", "--json").out)
    assert result["difference"] == pytest.approx(summaries["tfidf-svm"][key] - summaries["majority"][key])
    assert result["p_value"] < 0.001 and result["first_better"] > result["second_better"]


def test_the_logged_model_gives_the_same_columns(trained, tmp_path, monkeypatch):
    import mlflow

    from docstrata.steps.workflow.logged_model import log_model
    from docstrata.steps.workflow.tracking import Tracker

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", list(sys.path))
    tracker = Tracker(tmp_path)
    log_model(tracker.start({"model.name": "strata"}), trained[1], tracker.client)
    [described] = tracker.client.search_logged_models([tracker.experiment])
    logged = mlflow.pyfunc.load_model(described.artifact_location)
    texts = ["The soup was bad.", "Fine."]
    expected = docstrata.load(trained[1]).predict_table(texts).to_pandas()
    pd.testing.assert_frame_equal(logged.predict(texts), expected)
    assert logged.metadata.get_output_schema().input_names() == list(expected.columns)


@pytest.mark.parametrize("target", list(CORPORA))
@pytest.mark.parametrize("name", ["han", "strata", "nbsvm", "bow-tfidf", "fasttext", "svm-text-features"])
def test_each_kind_of_model_learns(target, name):
    settings = QUICK | {"train.epochs": 8} if name in ("han", "strata") else {}
    model = pickle.loads(pickle.dumps(docstrata.train(*CORPORA[target](150), name, settings=settings)))
    texts, truth = CORPORA[target](50, 1)
    assert is_learned(target, model.predict(texts), truth)


@pytest.mark.parametrize("target", list(CORPORA))
def test_a_corpus_in_blocks(target, monkeypatch):
    monkeypatch.setattr("docstrata.members.inputs.blocks.BLOCK_TOKENS", 1500)
    texts, truth = CORPORA[target](50, 1)
    assert is_learned(target, docstrata.train(*CORPORA[target](250), settings=NGRAMS).predict(texts), truth)


def test_a_rare_label_reaches_every_part(tmp_path):
    texts, tags = [f"Text {row}" for row in range(400)], tagged(400)[1]
    cells = [";".join(own + ["rare"] * (row % 40 == 0)) or "[]" for row, own in enumerate(tags)]
    file = write_csv(tmp_path / "tags.csv", ["text", "label"], zip(texts, cells, strict=True))
    for seed in range(3):
        with open_runner(
            resolve({"data.name": "file", "data.path": str(file), "split.seed": seed})
        ) as runner:
            runner.run("split")
            counts = [
                sum("rare" in cell for cell in Parts(runner.work).labels(part))
                for part in ("train", "validation", "test")
            ]
        assert counts == [7, 1, 2]


def test_a_column_for_each_label(cli, tmp_path):
    texts, tags = tagged(80)
    rows = [
        [text, *(int(tag in own) for tag in ("room", "soup", "waiter"))]
        for text, own in zip(texts, tags, strict=True)
    ]
    file = write_csv(tmp_path / "tags.csv", ["text", "room", "soup", "waiter"], rows)
    found = json.loads(cli("inspect", file, "--json").out)
    assert (found["target"], found["documents"], len(found["labels"])) == ("labels", 80, 3)
    flags = ["--label", "room", "--label", "soup", "--model", "tfidf-svm", "-S", "split.test=0"]
    assert cli("train", file, "--out", tmp_path / "model", *flags).status == 0
    unseen = [["What a noisy room.", 1, 0, 0], ["Nobody could eat that soup.", 0, 1, 1]]
    new = write_csv(tmp_path / "new.csv", ["text", "room", "soup", "waiter"], unseen)
    assert list(json.loads(cli("evaluate", tmp_path / "model", new, "--json").out)["classes"]) == [
        "room",
        "soup",
    ]
    assert next(csv.reader(cli("predict", tmp_path / "model", file).out.splitlines()))[1] == "labels"


def test_what_does_not_suit_the_target_is_refused():
    with pytest.raises(docstrata.UserError, match="class_weights needs one label"):
        docstrata.train(*scored(60), settings=NGRAMS | {"train.class_weights": "balanced"})
    with pytest.raises(docstrata.UserError, match="no probabilities"):
        docstrata.train(*scored(60), "tfidf-svm").predict_proba(["Good."])
    assert (
        asdict(docstrata.train(scored(60)[0], [1.0, 2.0, 3.0] * 20, "tfidf-svm").model.target)["labels"][0]
        == "1.0"
    )


def test_the_estimators_work_in_scikit_learn():
    regressor, tagger = (
        docstrata.DocstrataRegressor("tfidf-svm"),
        docstrata.DocstrataMultiLabelClassifier("tfidf-svm"),
    )
    assert cross_val_score(regressor, *scored(160), cv=2).min() > 0.7
    texts, tags = tagged(160)
    matrix = MultiLabelBinarizer(classes=["waiter", "never", "room", "soup"]).fit_transform(tags)
    assert cross_val_score(tagger, texts, matrix, cv=2, scoring="f1_micro").min() > 0.9
    assert clone(tagger).fit(texts, matrix).predict(["The waiter was bad."]).tolist() == [[1, 0, 0, 0]]
    assert tagger.fit(texts, tags).classes_.tolist() == ["room", "soup", "waiter"]
    assert tagger.score(texts, tags) == tagger.score(texts, matrix[:, [2, 3, 0]]) > 0.9
    assert tagger.predict_proba(["The soup was bad."]).argmax() == 1


@pytest.mark.parametrize(
    "name", ["DocstrataClassifier", "DocstrataMultiLabelClassifier", "DocstrataRegressor"]
)
@pytest.mark.filterwarnings("ignore:Can't test estimator")
def test_scikit_learns_own_checks(name):
    """`check_estimator` skips most of them for texts, so those that need no data are named."""
    estimator_checks.check_estimator(estimator := getattr(docstrata, name)())
    for check in (
        *("estimators_unfitted", "no_attributes_set_in_init", "parameters_default_constructible"),
        *("get_params_invariance", "set_params", "estimator_repr", "mixin_order", "valid_tag_types"),
        "do_not_raise_errors_in_init_or_set_params",
    ):
        getattr(estimator_checks, f"check_{check}")(name, estimator)
