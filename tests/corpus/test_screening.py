from collections import Counter

import pyarrow as pa
import pytest

from docstrata.corpus.language_advice import language_warning
from docstrata.corpus.screening import has_words, screen, text_key
from docstrata.system.errors import UserError

SCHEMA = pa.schema({"text": pa.large_string(), "label": pa.string(), "part": pa.string()})


def table(rows):
    return pa.Table.from_pylist([dict(zip(SCHEMA.names, row, strict=False)) for row in rows], SCHEMA)


def screened(rows, language="en"):
    return screen(lambda: [table(rows[:2]), table(rows[2:])], language)


def with_labels(labels):
    return screened([(f"text {index}", label) for index, label in enumerate(labels)])


def test_has_words():
    assert not any(map(has_words, ["", "   ", "?!", "<br />", "\\n", "___", "\u200b"]))
    assert all(map(has_words, ["a", " 5", "<br />ok", "「房间」"]))


def test_text_key_is_stable_and_ignores_case_and_spacing():
    assert text_key(" Nice\n CAFE\u0301") == text_key("nice café") != text_key("nice café!")
    assert text_key("a").hex() == "1ba3c523e770f3313cc91ab1"


def test_counts_and_usable_rows():
    rows = [("Buy", "Spam"), ("", "ham"), (" ", None), ("?!", "odd"), ("Win now", "spam "), ("Hello", "ham")]
    rows += [("Cheap", "spam"), ("Maybe", None)]
    screening = screened(rows)
    assert (screening.documents, screening.unlabelled, screening.characters) == (4, 1, 20)
    assert screening.labels == {"ham": 1, "spam": 3}
    assert screening.skipped == {"empty text": 2, "no words": 1}
    assert screening.lengths == {"min": 3, "median": 5, "p95": 7, "max": 7}
    assert screening.usable(table(rows)).select(["text", "label"]).to_pydict() == {
        "text": ["Buy", "Win now", "Hello", "Cheap", "Maybe"],
        "label": ["spam", "spam", "ham", "spam", None],
    }
    assert screening.usable(table([])).num_rows == 0


def test_copies():
    rows = [("Fine", "a", "train"), ("Bad", "a", "train"), ("fine ", "A", "test"), ("bad", "b", "train")]
    screening = screened([*rows, ("BAD", "b", None)])
    assert (screening.duplicates, screening.conflicting, screening.in_train_and_test) == (3, 1, 1)
    assert len(screening.problems) == 4  # the fourth is that there are so few


def test_texts_that_given_parts_share_are_counted():
    rows = [("a", "x", "train"), ("b", "x", None), ("c", "y", "test")]
    screening = screened([*rows, *((text, "x", "validation") for text in "abc")])
    assert (screening.in_train_and_validation, screening.in_train_and_test) == (2, 0)
    assert screening.problems[-2:] == [
        "Texts in both train and validation: 2.",
        "Texts in both validation and test: 1.",
    ]


def test_a_sound_corpus_has_no_problems():
    assert with_labels("ab" * 20).problems == []


@pytest.mark.parametrize(
    ("labels", "problem"),
    [
        ("ab" * 6, "12 labelled documents are too few"),
        ("ab" * 20 + "c", "only one example cannot be both learned and tested: 'c'"),
        ("a" * 38 + "bb", "train.class_weights=balanced"),
        ("abcdefghijklmnopqrstuvwxyz" + "a" * 14, "26 different labels"),
        (["a", "a."] * 20, "full stop"),
    ],
)
def test_a_warning_does_not_stop_training(labels, problem):
    screening = with_labels(labels)
    screening.require_trainable()
    [found] = screening.problems
    assert problem in found


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ([], "No row"),
        ([None, None], "2 have no label"),
        ("aA", "two classes"),
        (list(map(str, range(30))), "30 different labels"),
        ([*map(str, range(299)), "0"], "299 different labels"),
        (list(map(str, range(5001))) * 2, "at most 5,000"),
    ],
    ids=range(6),
)
def test_untrainable(labels, cause):
    with pytest.raises(UserError, match=cause):
        with_labels(labels).require_trainable()


@pytest.mark.parametrize(
    ("text", "code"),
    [("房间很干净。服务太慢了。", "zh"), ("部屋はきれいでした。", "ja"), ("ห้องสะอาดมาก", "th")],
)
def test_text_without_spaces_needs_its_language_under_the_first_rules(text, code):
    assert f"--language {code}" in language_warning(["Fine.", text], "en")
    assert "leave out --language" in screened([(text, "a")]).problems[0]
    assert language_warning([text], code) is None


def test_advice_on_the_language_follows_the_majority():
    english, chinese = [f"Room {number}" for number in range(20)], ["房间很干净。", "服务太慢了。"]
    note = language_warning(english + chinese, "en")
    assert "2 of 22" in note and "--language" not in note
    seen = Counter()
    assert [language_warning(chunk, "en", seen) for chunk in (english, chinese)] == [None, note]


def test_a_few_foreign_characters_raise_no_warning():
    assert language_warning(["¯\\_(ツ)_/¯", "We ordered 小笼包 and loved every bite", "Хорошо"], "en") is None
