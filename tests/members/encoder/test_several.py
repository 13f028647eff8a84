"""Further encoders and contrastive tuning, as a user trains, stores and explains them."""

import math
import pickle

import numpy as np
import pytest
import torch
from sklearn.neighbors import NearestCentroid
from transformers import MPNetConfig, MPNetModel

import docstrata
from docstrata.config.resolve import resolve
from docstrata.members.encoder import contrastive
from docstrata.members.encoder.contrastive_loop import TEMPERATURE, _freeze_lower_layers, contrastive_loss
from docstrata.stack.weighing import Judge
from docstrata.steps import fetch
from docstrata.steps.workflow.runner import open_runner
from docstrata.system.storage import read_table
from tests import tiny_transformer
from tests.corpora import reviews, tagged, write_csv

TEXTS, LABELS = reviews(80)


@pytest.fixture(scope="module")
def others(tmp_path_factory):
    """Two more tiny transformers, of other widths than the first."""
    folders = []
    for width in (8, 24):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(tiny_transformer, "WIDTH", width)
            folder = tmp_path_factory.mktemp("others") / f"width{width}"
            folders.append(str(tiny_transformer.tiny_transformer(folder, " ".join(TEXTS).split())))
    return folders


def table_settings(folder, texts=TEXTS, labels=LABELS):
    table = write_csv(folder / "reviews.csv", ["text", "label"], zip(texts, labels, strict=True))
    return {"data.name": "file", "data.path": str(table), "model.cascade": False}


def test_four_encoders_are_stored_evaluated_and_explained(tiny, others, tmp_path):
    chosen = {"model.encoder": str(tiny), "model.encoder_2": others[0], "model.encoder_3": others[1]}
    chosen |= {"model.contrastive_steps": 8, "model.contrastive_encoder": "encoder_3"}
    with open_runner(resolve(table_settings(tmp_path) | chosen)) as runner:
        runner.run("evaluate", report=False)
        model = pickle.loads(pickle.dumps(docstrata.load(runner.work.model)))
        scored = read_table(runner.work.table("predictions")).to_pydict()
    assert {"encoder", "encoder_2", "encoder_3", "contrastive"} <= model.model.members.keys()
    assert model.description.model.encoder_3 == "width24"
    files = model.model.files()
    assert files["contrastive.json"] == files["encoder_3.json"]
    assert files["contrastive.onnx"] != files["encoder_3.onnx"]
    # Evaluation takes each frozen encoder's columns of the stored vectors, and reads anew for the tuned one.
    texts = [TEXTS[int(row) - 1] for row in scored["id"]]
    np.testing.assert_allclose(scored["probabilities"], model.predict_proba(texts), atol=1e-5)
    why = model.explain(TEXTS[0])
    from_words = sum(word.contribution for word in why.words)
    assert from_words + why.sources["prior"] == pytest.approx(
        math.log(why.confidence / (1 - why.confidence)), abs=1e-2
    )
    assert model.vectors(TEXTS[:2]).shape == (2, tiny_transformer.WIDTH)


@pytest.fixture
def tiny_defaults(tiny, others, monkeypatch):
    """`auto` means the tiny transformers."""
    folders = {fetch.ENGLISH: tiny, fetch.SECOND_ENGLISH: others[0], fetch.THIRD_ENGLISH: others[1]}
    prepare = fetch.prepare

    def from_folder(name, _, *rest):
        return prepare(name, tiny.parent / folders[name], *rest)

    monkeypatch.setattr(fetch, "prepare", from_folder)


@pytest.mark.usefixtures("tiny_defaults")
def test_an_encoder_that_does_not_pay_is_dropped_but_the_first_stays_for_the_others(monkeypatch, tmp_path):
    monkeypatch.setattr(Judge, "pays", lambda _, name, members: name == "encoder_3")
    chosen = {"train.time": "1h", "model.network": False, "model.tune_encoder": False}
    with open_runner(resolve(table_settings(tmp_path) | chosen)) as runner:
        runner.run("evaluate", report=False)
        model = docstrata.load(runner.work.model)
        scored = read_table(runner.work.table("predictions")).to_pydict()
    assert [name for name in model.model.members if "encoder" in name] == ["encoder", "encoder_3"]
    assert not any(name.startswith("encoder_2") for name in model.model.files())
    texts = [TEXTS[int(row) - 1] for row in scored["id"]]
    np.testing.assert_allclose(scored["probabilities"], model.predict_proba(texts), atol=1e-5)


@pytest.mark.usefixtures("tiny_defaults")
@pytest.mark.parametrize(("repeats", "encoders"), [(1, ["encoder", "encoder_2"]), (4, ["encoder"])])
def test_only_short_texts_get_a_second_encoder_unasked(repeats, encoders, tmp_path):
    texts = [" ".join([text] * repeats) for text in TEXTS]
    with open_runner(resolve(table_settings(tmp_path, texts))) as runner:
        runner.run("budget")
        assert list(runner.work.decided("encode")["exports"]) == encoders


def test_a_fast_model_with_no_unlabelled_rows_fetches_no_encoder(monkeypatch):
    monkeypatch.delattr(fetch, "prepare")
    model = docstrata.train(TEXTS, LABELS, model="fast")
    assert list(model.model.members) == ["student"] and model.description.model.encoder == "none"


def test_labels_that_the_tuning_learns_by_heart_flatter_no_held_out_score(tiny, monkeypatch):
    texts, _ = reviews(64)
    labels = np.random.default_rng(0).choice(["heads", "tails"], len(texts)).tolist()
    monkeypatch.setattr("docstrata.members.encoder.contrastive_loop.LEARNING_RATE", 0.005)
    settings = {"model.encoder": str(tiny), "model.contrastive_steps": 240}
    model = docstrata.train(texts, labels, settings=settings)
    vectors = model.model.members["contrastive"].encoder.text_vectors(texts)
    by_heart = NearestCentroid().fit(vectors, labels).score(vectors, labels)
    held_out = model.model.held_out
    answers = model.model.target.answers(held_out.logits)
    assert len(answers) == len(texts)
    assert by_heart > 0.7 > np.mean(np.equal(answers, held_out.cells))


def test_a_tuning_that_cannot_be_exported_leaves_the_frozen_encoder(tiny, monkeypatch, caplog):
    def refuse(*_):
        raise docstrata.UserError("its vectors change too much")

    monkeypatch.setattr(contrastive, "int8_graph", refuse)
    model = docstrata.train(*tagged(60), settings={"model.encoder": str(tiny), "model.contrastive_steps": 4})
    files = model.model.files()
    assert files["contrastive.onnx"] == files["encoder.onnx"] and "tuning is given up" in caplog.text


def test_a_large_encoder_is_tuned_in_its_top_layers_alone():
    with torch.device("meta"):
        model = MPNetModel(MPNetConfig())
    _freeze_lower_layers(model)
    tuned = [name for name, weight in model.named_parameters() if weight.requires_grad and weight.ndim > 1]
    layers = {int(name.split(".")[2]) for name in tuned if not name.startswith("pooler")}
    assert layers == {8, 9, 10, 11}


def test_the_loss_is_that_of_finding_each_match_among_the_others():
    random = np.random.default_rng(0)
    vectors = 0.2 * random.normal(size=(7, 4))
    labels = [{0}, {0}, {0, 1}, {1}, {2}, {1}, {0}]
    expected = 0
    for row in (0, 1, 2, 3, 5, 6):  # the one with no match adds nothing
        odds = {other: math.exp(vectors[row] @ vectors[other] / TEMPERATURE) for other in {*range(7)} - {row}}
        matches = [odds[other] / sum(odds.values()) for other in odds if labels[other] & labels[row]]
        expected -= np.log(matches).mean() / 7
    has_label = torch.tensor([[label in given for label in range(3)] for given in labels])
    assert contrastive_loss(torch.tensor(vectors), has_label).item() == pytest.approx(expected)
