"""Programs written against the release, 236dbd6, keep working."""

import inspect
import json
from importlib import import_module
from importlib.util import find_spec

import pytest

from tests.corpora import QUICK, reviews
from tests.release.cases import STORED, command_flags

NAMES, INTERFACE = (json.loads((STORED / f"{name}.json").read_bytes()) for name in ("names", "interface"))


def accepts(function, names):
    """In these places, and as keywords, with nothing more required."""
    function = getattr(function, "fn", function)  # a Triton kernel
    parameters = inspect.signature(function).parameters.values()
    parameters = [each for each in parameters if each.name not in ("self", "cls")]
    named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    renamed = getattr(function, "released_keywords", {})
    return [renamed.get(name, name) for name in names] == [each.name for each in named[: len(names)]] and all(
        each.default is not each.empty for each in named[len(names) :]
    )


def test_every_released_name_is_there_and_takes_its_arguments():
    broken = []
    for module, names in NAMES.items():
        if ".gpu." in module and not find_spec("triton"):
            continue
        for dotted, parameters in names.items():
            owner, _, name = dotted.rpartition(".")
            holder = getattr(import_module(module), owner, None) if owner else import_module(module)
            fields = [
                field for base in getattr(holder, "__mro__", ()) for field in inspect.get_annotations(base)
            ]
            if not (hasattr(holder, name) or name in fields):
                broken.append(f"{module}.{dotted} is missing")
            elif parameters and not accepts(getattr(holder, name), parameters):
                broken.append(f"{module}.{dotted} no longer takes {parameters}")
    assert broken == []


def test_every_released_flag_and_key_is_there():
    from docstrata.config.resolve import KEYS

    assert set(INTERFACE["keys"]) <= set(KEYS)
    today = command_flags()
    for name, released in INTERFACE["commands"].items():
        assert set(released["options"]) <= set(today[name]["options"])
        assert released["arguments"] <= today[name]["arguments"]


def test_the_documented_program_runs(tmp_path):
    import docstrata
    from docstrata.discourse.parser import Parser
    from docstrata.discourse.weights import SHIPPED_WEIGHTS
    from docstrata.text.tokenize import tokenize

    model = docstrata.train(*reviews(80), model="han", language="en", settings=QUICK)
    assert model.labels == ["neg", "pos"] and model.predict(["The room was lovely."]) == ["pos"]
    assert model.predict_proba(["Lovely room."]).shape == (1, 2)
    why = model.explain("The staff was rude.")
    assert isinstance(why, docstrata.Explanation) and "rude" in why.to_html()
    assert max(why.words, key=lambda word: word.contribution).text == "rude"
    model.save(tmp_path / "model")
    assert isinstance(docstrata.load(tmp_path / "model", device="cpu"), docstrata.Classifier)
    with pytest.raises(docstrata.UserError):
        docstrata.load(tmp_path)

    parser, tokens = Parser.load(SHIPPED_WEIGHTS), tokenize(["If it rains, we will stay at home."])
    assert parser.parse(tokens).select(["edu_starts", "heads"]).to_pylist() == [
        {"edu_starts": [0, 4], "heads": [1, -1]}
    ]
    assert next(parser.trees(tokens)).edu_starts == [0, 4]


def test_a_program_that_uses_a_models_parts_runs(model_folder, tmp_path):
    import numpy as np
    import torch

    from docstrata.classifier import Classifier
    from docstrata.discourse.parser import Parser
    from docstrata.explain.attribution import can_explain, explain_documents, integrated_gradients
    from docstrata.inference import fused_probabilities, network_logits, predict_probabilities, with_extras
    from docstrata.model_folder import TrainedLinear, TrainedModel, read_model, write_model
    from docstrata.ragged.paths import choose_path
    from docstrata.runtime import SHIPPED_WEIGHTS
    from docstrata.text.tokenize import tokenize
    from docstrata.training.encoding import encode
    from docstrata.training.scoring import predict_logits

    model, path = read_model(model_folder, torch.device("cpu")), choose_path(torch.device("cpu"))
    assert isinstance(model, TrainedModel) and not isinstance(model, TrainedLinear) and can_explain(model)
    texts = reviews(3, seed=1)[0]
    expected, tokens = Classifier(model).predict_proba(texts), tokenize(texts)
    trees = Parser.load(SHIPPED_WEIGHTS).parse(tokens)
    corpus = with_extras(model, tokens, encode(tokens, trees, model.vocabulary, model.description.model))
    logits = predict_logits(model.network, path=path, corpus=corpus, documents=np.arange(3))
    np.testing.assert_allclose(network_logits(model, path, corpus), logits)
    np.testing.assert_allclose(fused_probabilities(model, logits, tokens), expected)
    np.testing.assert_allclose(predict_probabilities(model, path, tokens, corpus), expected)
    explained = list(explain_documents(model, path, texts, tokens, corpus))
    np.testing.assert_allclose([each.confidence for each in explained], expected.max(1), atol=1e-5)

    stored = read_model(STORED.parents[1] / "format_1/discourse-han", torch.device("cpu"))
    batch = encode(tokens, trees, stored.vocabulary, stored.description.model).batch(np.arange(3))
    whole, blank = (
        stored.network(batch, path=path, vectors=share * stored.network.read(batch).gather()).logits.detach()
        for share in (1, 0)
    )
    shares = integrated_gradients(stored.network, path, batch, torch.ones(3, dtype=torch.int64))
    assert shares.sum() == pytest.approx(np.diff(whole - blank).sum(), rel=0.02)

    description = model.description.model_copy(update={"fusion": None})
    description.model = description.model.model_copy(update={"fusion": False})
    write_model(TrainedModel(description, model.network, model.vocabulary, model.parser_weights), tmp_path)
    alone = Classifier.load(tmp_path).predict_proba(texts)
    np.testing.assert_allclose(alone, torch.from_numpy(logits).softmax(1), atol=1e-5)
