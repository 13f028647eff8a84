"""Programs that follow the docs of release 0.1.0 keep working."""

import json

import pytest

from tests.corpora import QUICK, reviews
from tests.release.cases import STORED, command_flags

INTERFACE = json.loads((STORED / "interface.json").read_bytes())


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
