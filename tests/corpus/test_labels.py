import logging

import pytest

from docstrata.corpus.labels import label_key, merge_labels, sort_labels


@pytest.mark.parametrize(
    "spellings",
    [
        ("Spam", "spam ", "SPAM", "ｓｐａｍ"),
        ("5", "5.0", " 5.00"),
        ("-1", "-1.0"),
        ("é", "e\u0301"),
        ("a b", "a\xa0 b"),
    ],
)
def test_spellings_of_one_class(spellings):
    assert len(set(map(label_key, spellings))) == 1


def test_different_classes():
    labels = ["01", "1", "10", "1.1", "1.10", "-1", "C", "C++", "C#", "NA", "None", "nan", ""]
    assert len(set(map(label_key, labels))) == len(labels)


def test_a_class_takes_its_commonest_spelling_with_a_note(caplog):
    caplog.set_level(logging.INFO, logger="docstrata")
    names = merge_labels({"Spam": 3, "spam": 2, "spam ": 2, "5.0": 1, "5": 1, "C++": 1})
    assert names == {"Spam": "spam", "spam": "spam", "spam ": "spam", "5.0": "5", "5": "5", "C++": "C++"}
    assert caplog.messages == [
        "The labels 'Spam', 'spam', 'spam ' are one class, 'spam'.",
        "The labels '5.0', '5' are one class, '5'.",
    ]


def test_order():
    assert sort_labels(["10", "3", "1", "01", "-1", "2.5"]) == ["-1", "01", "1", "2.5", "3", "10"]
    assert sort_labels(["b", "10", "C", "3", "nan"]) == ["10", "3", "b", "C", "nan"]
