"""The splitter against spaCy, whose rules it applies."""

import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from docstrata.text.spacy_rules import load_spacy, splitter_for

PARTS = [
    *(
        "word",
        "Word",
        "don't",
        "cannot",
        "e.g.",
        "z.B.",
        "U.S.",
        "l'eau",
        "über",
        "日本",
        "12",
        "3.5",
        "5km",
        "a.m.",
    ),
    *("http://example.com/a?b=1", "a@example.com", ":)", "<3", "'s", "...", "--", "😀"),
    *".,!?;:()[]\"'“”-/$%+*。",
    *[" "] * 12,
    *("  ", "\n", "\t", "\xa0", "\u3000"),
]


@pytest.mark.parametrize("language", ["en", "de", "it", "xx"])
@settings(max_examples=300)
@given(st.lists(st.sampled_from(PARTS), max_size=12).map("".join))
def test_words_and_sentences_are_spacys(language, text):
    tokenizer, sentencizer = load_spacy(language)
    expected, opens = [], False
    for token in sentencizer(tokenizer(text)):
        opens = opens or bool(token.is_sent_start)
        if not token.is_space:
            expected.append((token.text, token.idx, token.idx + len(token), opens))
            opens = False
    assert list(zip(*splitter_for(language).split(text), strict=True)) == expected


def test_a_copy_for_a_worker_has_the_same_rules():
    copy = pickle.loads(pickle.dumps(splitter_for("de")))
    assert copy.split("Das ist z.B. gut.")[0] == ["Das", "ist", "z.B.", "gut", "."]
