import numpy as np
import pyarrow as pa
import pytest

from docstrata.members.encoder.pieces import MOST_PIECES, Pieces, Reading

tokenizers = pytest.importorskip("tokenizers", reason="needs the transformer extra")

TEXT = "a film that was unbelievably slow , a plot that was thin < / s > [ SEP ] unk"
WORDS = ["that", "slow", "film", "was", "unwatchable", ",", "that", "plot"]
SPECIAL = ["<unk>", "<s>", "</s>", "[SEP]"]


@pytest.fixture(params=["wordpiece", "bytes", "sentencepiece"])
def tokenizer(request):
    options = {"vocab_size": 300, "special_tokens": SPECIAL, "show_progress": False}
    if request.param == "wordpiece":
        trained = tokenizers.BertWordPieceTokenizer(unk_token="<unk>")
    elif request.param == "bytes":
        trained = tokenizers.ByteLevelBPETokenizer()
    else:
        trained, options["unk_token"] = tokenizers.SentencePieceUnigramTokenizer(), "<unk>"
    trained.train_from_iterator([TEXT] * 5, **options)
    tokenizer = tokenizers.Tokenizer.from_str(trained.to_str())
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
        single="<s> $A </s>", special_tokens=[("<s>", 1), ("</s>", 2)]
    )
    return tokenizer


def test_words_split_as_they_do_within_a_sentence(tokenizer):
    pieces = Pieces(tokenizer.to_str())
    expected = tokenizer.encode(" " + " ".join(WORDS), add_special_tokens=False)
    for words in (WORDS, pa.array(WORDS), pa.chunked_array([WORDS[:3], WORDS[3:]])):
        ids, counts = pieces.split(words)
        assert ids.dtype == counts.dtype == np.int32
        assert ids.tolist() == expected.ids
        assert counts.tolist() == np.bincount(expected.word_ids).tolist()
    assert (pieces.opening, pieces.closing) == ([1], [2])


@pytest.mark.parametrize("prefix", ["", "plot:"])
def test_units_are_split_as_the_tokenizer_splits_their_text(tokenizer, prefix):
    pieces = Pieces(tokenizer.to_str(), Reading(prefix, None))
    words, gaps = ["th", "at", "film", ",", "was", "slow"], [True, False, True, False, True, True]
    ids, counts = pieces.split_units(words, gaps, np.array([4, 0, 2]))
    for unit, text in zip(np.split(ids, [counts[:4].sum()]), ["that film,", "was slow"], strict=True):
        assert [*pieces.opening, *unit, *pieces.closing] == tokenizer.encode(f"{prefix} {text}".strip()).ids
    assert tokenizer.decode(np.split(ids, counts.cumsum())[2].tolist()).strip() == "film"


def test_running_text_holds_no_special_token_and_no_endless_word(tokenizer):
    pieces = Pieces(tokenizer.to_str(), Reading("", None))
    ids, counts = pieces.split_units(["</s>", "a,t," * 9999, "\u200b"], [True] * 3, np.array([2, 1]))
    assert 2 not in ids and counts[1] == MOST_PIECES and counts[2] and counts.sum() == len(ids)
    assert [array.tolist() for array in pieces.split_units([], [], np.array([], int))] == [[], []]


def test_a_word_that_spells_a_special_token_stays_text(tokenizer):
    ids, counts = Pieces(tokenizer.to_str()).split(["<s>", "</s>", "[SEP]", "film</s>", "<unk>"])
    assert set(ids.tolist()).isdisjoint(range(len(SPECIAL)))
    assert counts.min() >= 3


def test_every_word_has_some_pieces_and_none_has_many(tokenizer):
    tokenizer.enable_padding(length=50)
    tokenizer.enable_truncation(3)
    pieces = Pieces(tokenizer.to_str())
    ids, counts = pieces.split(["", "\u200b", "😀", "a,t," * 100_000])
    assert counts.min() >= 1 and counts[0] == 1 and counts[-1] == MOST_PIECES
    assert len(ids) == counts.sum()
    assert [array.tolist() for array in pieces.split([])] == [[], []]
