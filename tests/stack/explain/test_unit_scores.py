"""What each unit says when it is read alone."""

import numpy as np
import pytest

import docstrata
from tests.corpora import reviews
from tests.small_models import small_model

MIXED = "The soup was superb, but the waiter was rude. We walked past the garden."


@pytest.fixture(scope="module")
def ngrams():
    settings = {"model.encoder": "none", "model.ngram_search": False}
    return docstrata.train(*reviews(200), language="en", settings=settings)


def texts_of(explanation):
    return [explanation.text[unit.start : unit.end] for unit in explanation.units]


def test_a_mixed_review_shows_which_clause_praises_and_which_complains(ngrams):
    why = ngrams.explain(MIXED)
    praise, complaint, aside = (unit.scores["pos"] for unit in why.units)
    assert complaint < 0.3 < aside < 0.7 < praise
    assert [sum(unit.scores.values()) for unit in why.units] == pytest.approx([1] * 3, abs=1e-5)
    assert "superb,  [alone: pos " in str(why) and "rude.  [alone: neg " in str(why)
    assert why.to_dict()["units"][0]["scores"] == why.units[0].scores


@pytest.mark.parametrize("target", ["label", "labels", "number"])
def test_a_units_score_does_not_depend_on_the_rest_of_its_text(target):
    rest = ["We walked past the garden", "The bed was awful"]
    explained = small_model(target).explain_all(f"The soup was superb.\n\n{each}" for each in rest)
    first, second = ((texts_of(why)[0], why.units[0].scores, why.units[-1].scores) for why in explained)
    assert first[:2] == (second[0], pytest.approx(second[1], abs=1e-4)) and first[2] != second[2]


@pytest.mark.parametrize("target", ["label", "labels", "number"])
def test_a_texts_only_unit_says_what_the_text_says_and_is_not_shown_twice(target, ngrams):
    why = (ngrams if target == "label" else small_model(target)).explain("The soup was bad.")
    [unit] = why.units
    assert unit.scores == pytest.approx(why.probabilities or {"value": why.value}, abs=1e-5)
    assert "Read alone" not in why.to_html() and "alone:" not in str(why)


def test_a_tree_adds_its_clauses_up_and_so_each_keeps_all_its_evidence():
    settings = {"embed.source": "random", "model.hidden": 8, "train.epochs": 3, "train.lr": 0.02}
    model = docstrata.train(*reviews(200), model="discourse-unlabeled", language="en", settings=settings)
    why = model.explain("Superb food. Rude waiter.")
    shown = np.array([list(unit.scores.values()) for unit in why.units])
    predicted = model.predict_proba(texts_of(why))
    # The labels' frequencies cancel in the ratio of two units' odds.
    gaps = [np.diff(np.log(each[:, 0] / each[:, 1])).item() for each in (shown, predicted)]
    assert gaps[0] == pytest.approx(gaps[1], rel=1e-3) and abs(gaps[1]) > 0.1


def test_tags_and_numbers_are_what_the_model_predicts_for_the_unit():
    text = "The soup was superb. The waiter was rude."
    tags, number = small_model("labels"), small_model("number")
    why = tags.explain(text)
    scores = [[unit.scores[label] for label in tags.labels] for unit in why.units]
    np.testing.assert_allclose(scores, tags.predict_proba(texts_of(why)), atol=1e-5)
    why = number.explain(text)
    values = [value for unit in why.units for value in unit.scores.values()]
    np.testing.assert_allclose(values, number.predict(texts_of(why)), atol=1e-4)


@pytest.mark.parametrize(
    "clauses",
    [
        ["The soup was superb,", "but the waiter was rude."],
        ["Although it rained,", "we stayed, and we ate."],
        ["The room was small;", "the bed was fine."],
        ["It was small but fine."],
        ["But we stayed there."],
    ],
)
def test_without_a_parser_a_sentence_is_cut_where_it_may_change_sides(ngrams, clauses):
    why = ngrams.explain(" ".join(clauses))
    assert texts_of(why) == clauses
    assert list(why.probabilities.values()) == pytest.approx(ngrams.predict_proba([why.text])[0], abs=1e-5)
