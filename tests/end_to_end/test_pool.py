import torch

from docstrata.api import bulk
from docstrata.discourse.parser import Parser
from docstrata.discourse.weights import SHIPPED_WEIGHTS
from docstrata.system import runtime, streams


def test_predictions_on_several_cores_are_those_of_one(reviews_csv, model_folder, cli, monkeypatch):
    arguments = "predict", model_folder, reviews_csv, "--keep", "sentiment"
    expected = cli(*arguments).out
    monkeypatch.setenv("DOCSTRATA_WORKERS", "2")
    monkeypatch.setattr(bulk, "CHARACTERS_ALONE", 0)
    monkeypatch.setattr("docstrata.api.classifier.tokenize", None)  # so that only a worker can predict
    assert cli(*arguments).out == expected and expected.count("\n") == 201


def test_parse_gives_the_same_trees_when_workers_tokenize_for_a_gpu(reviews_csv, cli, monkeypatch):
    expected, on_cpu = cli("parse", reviews_csv).out, Parser.load(SHIPPED_WEIGHTS)
    monkeypatch.setattr(runtime, "choose_device", lambda _: torch.device("cuda"))
    monkeypatch.setattr(Parser, "load", lambda *_: on_cpu)
    monkeypatch.setenv("DOCSTRATA_WORKERS", "2")
    monkeypatch.setattr(streams, "CHARACTERS_ALONE", 0)
    # Only a worker can then tokenize.
    monkeypatch.setattr("docstrata.text.tokenize._sentences_and_paragraphs", None)
    assert cli("parse", reviews_csv).out == expected and expected.count("\n") == 200
