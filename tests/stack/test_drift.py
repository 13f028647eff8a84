"""No row is accepted among rows that are far from the training data."""

import csv

import pytest
import requests
from scipy import stats

import docstrata
from docstrata.stack.drift import has_drifted
from tests.api.server.serving import serving
from tests.corpora import reviews, write_csv

RECIPE = "Simmer lentils with cumin, chopped onions, garlic; stir until thick, then season generously."


@pytest.fixture(scope="module")
def model():
    return docstrata.train(*reviews(300), settings={"model.encoder": "none", "model.ngram_search": False})


@pytest.mark.parametrize("rows", [1, 2, 8, 30, 100, 1000])
def test_chance_alone_seldom_looks_like_drift(rows):
    drifted = [count for count in range(rows + 1) if has_drifted({"": rows - count, "unfamiliar": count})]
    assert stats.binom.pmf(drifted, rows, 0.02).sum() < 0.015


def test_unknown_words_are_a_sign_of_drift_and_empty_rows_are_not():
    assert has_drifted({"": 80, "no known words": 20, "empty": 900})
    assert not has_drifted({"": 80, "empty": 900})


def test_strangers_at_the_end_of_a_file_void_the_promise_for_all_of_it(cli, model, tmp_path):
    model.save(tmp_path / "model")

    def predict(texts):
        file = write_csv(tmp_path / "new.csv", ["text"], zip(texts))
        result = cli("predict", tmp_path / "model", file, "--precision", 0.9)
        return list(csv.DictReader(result.out.splitlines())), result.err

    texts = reviews(1100, seed=1)[0]  # more than a batch
    alone, _ = predict(texts)
    mixed, warnings = predict(texts + [RECIPE] * 200)
    assert sum(row["accepted"] == "true" for row in alone) > 500
    assert {row["accepted"] for row in mixed} == {"false"} and "no row is accepted" in warnings
    assert mixed[:1100] == [row | {"accepted": "false"} for row in alone]


def test_the_server_judges_a_request_as_a_whole(model):
    texts = reviews(200, seed=1)[0]
    with serving(model) as address:

        def accepted(texts):
            answer = requests.post(f"{address}/predict", json={"texts": texts, "precision": 0.9})
            return [row["accepted"] for row in answer.json()["predictions"]]

        assert not any(accepted(texts + [RECIPE] * 50))
        # The last slice, of eight reviews and five recipes, would be refused if it were judged alone.
        assert any(accepted(texts + [RECIPE] * 5)[192:])
