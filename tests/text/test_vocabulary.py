import pyarrow as pa
import pytest

from docstrata.config.resolve import resolve
from docstrata.text.vocabulary import Vocabulary


def build(text, chosen):
    return Vocabulary.build([pa.table({"words": [text.split()]})], resolve(chosen).vocab)


def test_han_keeps_words_seen_more_than_five_times():
    vocabulary = build("the " * 500_000 + "Six six " * 3 + "five " * 5, {"model.name": "han"})
    assert vocabulary.table.to_pydict() == {"word": ["<unk>", "the", "six"], "count": [5, 500_000, 6]}


@pytest.mark.parametrize(("min_count", "kept"), [(None, ["a", "b"]), (1, ["a", "b", "c"]), (3, ["a"])])
def test_a_small_corpus_keeps_words_seen_twice_unless_told(min_count, kept):
    assert build("a a a b b c", {"vocab.min_count": min_count}).words[1:] == kept


def test_ji_and_smith_map_five_percent_of_tokens_to_unknown():
    text = "Food " * 60 + "3 4.50 1,000 " * 10 + "ok " * 5 + "rare " * 3 + "x y " + ", ... !? " * 40
    vocabulary = build(text, {"model.name": "discourse-full"})
    assert vocabulary.table.to_pydict() == {"word": ["<unk>", "food", "<num>", "ok"], "count": [5, 60, 30, 5]}
    assert vocabulary.encode(pa.table({"words": [["FOOD", "!", "17"], [], ["rare"]]})).tolist() == [
        1,
        -1,
        2,
        0,
    ]


def test_case_can_be_kept():
    assert build("It it It", {"vocab.lowercase": False, "vocab.min_count": 1}).words == ["<unk>", "It", "it"]


@pytest.mark.parametrize(("share", "kept"), [(None, ["the", "refund"]), (0.05, ["the"])])
def test_a_small_corpus_keeps_its_repeated_words_unless_told(share, kept):
    chosen = {"model.name": "discourse-full", "vocab.unk_share": share}
    assert build("the " * 500 + "refund " * 15 + "rare", chosen).words[1:] == kept
