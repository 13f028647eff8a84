"""Chance draws a uniform sample whatever else happens, and the model asks what it does not know."""

import hashlib

import pytest

from docstrata.api.labelling.learning import CHANCE, GIVEN, MODEL, Answer, trainer
from docstrata.system.errors import UserError
from tests.api.labelling.learning.sittings import TOPICS, drawn, learner_of, sit, tickets

TRUTH = tickets(400)


def by_hash(texts):
    def number(text):
        return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=12).digest()[:8], "little")

    return sorted(texts, key=number)


def test_chance_has_a_quarter_of_the_turns_in_the_order_of_the_hashes_and_shows_no_guess():
    asked = sit(learner_of(TRUTH), TRUTH, TRUTH, 80)
    assert drawn(asked) == by_hash(TRUTH)[:20]
    assert all(bool(question.guesses) == (question.chosen_by == MODEL) for question, _ in asked[10:])


def test_neither_the_answers_nor_the_order_of_the_table_change_the_sample():
    backwards = list(TRUTH)[::-1]
    all_alike = dict.fromkeys(TRUTH, ("login",))
    assert drawn(sit(learner_of(backwards), backwards, all_alike, 80)) == by_hash(TRUTH)[:20]


def test_a_text_that_a_search_took_is_asked_again_in_its_turn():
    texts = list(TRUTH)
    learner = learner_of(texts)
    third = by_hash(texts)[2]
    found = learner.question(texts.index(third))
    assert found.chosen_by == MODEL
    learner.record(Answer(third, TRUTH[third], found.chosen_by))
    assert drawn(sit(learner, texts, TRUTH, 20)) == by_hash(texts)[:5]


def test_the_new_rows_of_a_grown_table_take_their_places_in_the_sample():
    old = list(TRUTH)[:200]
    before = sit(learner_of(old), old, TRUTH, 40)
    learner = learner_of(TRUTH, answers=[answer for _, answer in before])
    order = by_hash(TRUTH)
    fair = order[: order.index(drawn(before)[-1]) + 1]
    assert learner.progress().owed_by_chance == len(fair) - 10 > 0
    after = sit(learner, TRUTH, TRUTH, len(fair) - 10)
    assert sorted(drawn(before + after)) == sorted(fair)
    assert learner.progress().owed_by_chance == 0


def test_each_text_is_asked_once_and_no_copy_blank_or_labelled_text_ever():
    texts = list(TRUTH)[:60]
    table = [*texts, "", " ", *(f" {text.upper()}" for text in texts)]
    given = [Answer(text, TRUTH[text], GIVEN) for text in texts[:20]]
    learner = learner_of(table, answers=given)
    for text in texts[:10]:  # a correction leaves a text the table's own
        learner.record(Answer(text, ("login",), MODEL))
    asked = sit(learner, table, TRUTH, 1000)
    assert sorted(question.row for question, _ in asked) == list(range(20, 60))
    assert learner.progress().remaining == 0


def test_the_question_stays_until_it_is_answered_and_returns_when_that_is_undone():
    learner = learner_of(TRUTH)
    asked = sit(learner, TRUTH, TRUTH, 8)
    waiting = learner.next()
    learner.add_category("other")
    learner.catch_up()
    assert learner.next() == waiting
    question, answer = asked[-1]
    assert learner.question(question.row) == question
    assert question.chosen_by == CHANCE
    learner.forget(answer.text)
    assert learner.next() == question


def test_forgetting_a_text_that_has_no_answer_leaves_the_question():
    learner = learner_of(TRUTH)
    learner.catch_up()
    waiting = learner.next()
    learner.forget(list(TRUTH)[waiting.row])
    assert learner.next() is waiting


def test_chance_can_be_asked_out_of_its_turn():
    learner = learner_of(TRUTH)
    learner.catch_up()
    assert learner.next().chosen_by == MODEL
    assert list(TRUTH)[learner.next(by_chance=True).row] == by_hash(TRUTH)[0]


def test_the_model_asks_about_the_kind_of_text_that_it_has_not_met():
    known = tickets(300, {label: TOPICS[label] for label in ("billing", "delivery")})
    truth = known | tickets(30, {"login": TOPICS["login"]})
    given = [Answer(text, known[text], GIVEN) for text in list(known)[:60]]
    learner = learner_of(truth, answers=given)
    learner.catch_up()
    assert truth[list(truth)[learner.next().row]] == ("login",)


def test_with_few_labels_the_model_asks_for_one_text_of_each_kind():
    kinds = "abcdefghijkl"
    truth = {f"{kinds[row % 12] * 3} {row}": (f"kind {row % 12}",) for row in range(600)}
    categories = {label: "" for [label] in truth.values()}
    asked = sit(learner_of(truth, categories), truth, truth, 15, every=15)
    assert len({answer.labels for _, answer in asked if answer.chosen_by == MODEL}) == 12


def test_a_large_table_is_read_on_while_the_vectors_held_stay_few(monkeypatch, tiny):
    monkeypatch.setattr(trainer, "SAMPLE_ROWS", 40)
    monkeypatch.setattr(trainer, "FURTHER_ROWS", 20)
    monkeypatch.setattr(trainer, "FURTHER_ROWS_PER_ANSWER", 5)
    learner = learner_of(TRUTH, encoder=tiny)
    asked = sit(learner, TRUTH, TRUTH, 60)
    assert sum(answer.chosen_by == MODEL for _, answer in asked) == 45
    assert learner._trainer._n_read > 250
    assert len(learner._trainer.vectors) <= 40 + 2 * 20 + 60


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (Answer("a", ("billing", "login"), MODEL), "one label"),
        (Answer("a", (), MODEL), "one label"),
        (Answer("a", ("login",), "me"), "chosen_by"),
    ],
)
def test_an_impossible_answer_is_refused(answer, cause):
    with pytest.raises(UserError, match=cause):
        learner_of(["a"]).record(answer)


def test_a_table_without_words_is_refused():
    with pytest.raises(UserError, match="nothing to label"):
        learner_of(["", "  "])
