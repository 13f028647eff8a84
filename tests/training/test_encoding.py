import numpy as np
import pyarrow as pa

from docstrata.config.sections import ModelSettings, VocabSettings
from docstrata.discourse.relations import RELATIONS
from docstrata.text.vocabulary import Vocabulary
from docstrata.training.encoding import encode
from tests.corpora import random_documents

TOKENS = pa.table({"words": [["z", "z"], [], list("abcde!?f")], "sentence_starts": [[0], [], [0, 5, 7]]})
TREES = pa.table(
    {
        "edu_starts": [[0], [], [0, 5, 7]],
        "heads": [[-1], [], [2, 0, -1]],
        "relations": [["root"], [], ["causal", "joint", "root"]],
    }
)


def encoded(**settings):
    vocabulary = Vocabulary.build([TOKENS], VocabSettings(min_count=1, punctuation=False))
    return vocabulary, encode(TOKENS, TREES, vocabulary, ModelSettings(**settings))


def test_a_unit_of_punctuation_stays_as_an_empty_unit():
    vocabulary, corpus = encoded()
    assert [vocabulary.words[index] for index in corpus.words] == list("zzabcdef")
    assert corpus.word_tokens.tolist() == [0, 1, 0, 1, 2, 3, 4, 7]
    assert (corpus.unit_lengths.tolist(), corpus.document_lengths.tolist()) == ([2, 5, 0, 1], [1, 0, 3])


def test_a_long_unit_is_split_not_cut_and_its_tree_follows():
    batch = encoded(units="edus", max_unit_tokens=2)[1].batch(np.array([0, 1, 2]))
    assert batch.units.lengths.tolist() == [2, 2, 2, 1, 0, 1]
    assert batch.forest.heads.tolist() == [-1, 5, 1, 1, 1, -1]
    assert [RELATIONS[index] for index in batch.forest.relations] == [
        "root",
        "causal",
        "same-unit",
        "same-unit",
        "joint",
        "root",
    ]


def test_parts_respect_the_token_budget_and_lose_no_document():
    parts = random_documents([[4], [5], [30], [], [2], [9]]).within_budget(np.arange(6), 10)
    assert [part.tolist() for part in parts] == [[0, 1], [2], [3, 4], [5]]
