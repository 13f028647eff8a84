from itertools import pairwise

import numpy as np
import pyarrow as pa
from hypothesis import example, given, settings
from hypothesis import strategies as st

from docstrata.config.sections import ModelSettings, VocabSettings
from docstrata.discourse.relations import RELATIONS
from docstrata.members.inputs.encoding import EncodedDocuments, encode
from docstrata.system import schemas
from docstrata.text.vocabulary import Vocabulary
from tests.corpora import random_documents

TOKENS = pa.table({"words": [["z", "z"], [], list("abcde!?f")], "sentence_starts": [[0], [], [0, 5, 7]]})
TREES = pa.table(
    {
        "edu_starts": [[0], [], [0, 5, 7]],
        "heads": [[-1], [], [2, 0, -1]],
        "relations": [["root"], [], ["causal", "joint", "root"]],
    }
)


def encoded(**chosen):
    vocabulary = Vocabulary.build([TOKENS], VocabSettings(min_count=1, punctuation=False))
    return vocabulary, encode(TOKENS, TREES, vocabulary, ModelSettings(**chosen))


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


UNITS = st.lists(st.sampled_from(["a", "b", "!"]), min_size=1, max_size=7)
SENTENCES = st.lists(UNITS, min_size=1, max_size=4)


@settings(max_examples=60)
@example([[], []], "edus", 3, False)
@example([[[["!"]]], [], [[["a"], ["!"]], [["!"], ["b"]]], []], "edus", 3, False)
@given(
    st.lists(st.lists(SENTENCES, max_size=3), min_size=1, max_size=4),
    st.sampled_from(["edus", "sentences"]),
    st.sampled_from([1, 3, 128]),
    st.booleans(),
)
def test_the_rnns_runs_are_whole_units_of_one_sentence(documents, units, longest, punctuation):
    rows, sentence_of_word = [], []
    for number, document in enumerate(documents):
        words, sentence_starts, edu_starts = [], [], []
        for sentence in document:
            sentence_starts.append(len(words))
            for unit in sentence:
                edu_starts.append(len(words))
                words += unit
                sentence_of_word += [(number, sentence_starts[-1]) for w in unit if punctuation or w != "!"]
        tree = {"heads": list(range(-1, len(edu_starts) - 1)), "relations": ["joint"] * len(edu_starts)}
        rows.append({"words": words, "sentence_starts": sentence_starts, "edu_starts": edu_starts, **tree})
    table = pa.Table.from_pylist(rows, pa.unify_schemas([schemas.TOKENS, schemas.TREES]))
    vocabulary = Vocabulary.build([TOKENS], VocabSettings(min_count=1, punctuation=punctuation))
    model = ModelSettings(units=units, context="sentence", max_unit_tokens=longest)
    corpus = EncodedDocuments.concatenate(
        encode(part, part, vocabulary, model) for part in (table[:1], table[1:])
    )

    batch = corpus.batch(np.arange(len(corpus)))
    edges = batch.sentences.offsets.tolist()
    assert edges[-1] == len(sentence_of_word) == len(batch.words)
    assert set(edges) <= set(batch.units.offsets.tolist())
    runs = [sentence_of_word[start:stop] for start, stop in pairwise(edges) if start < stop]
    assert all(len(set(run)) == 1 and len(run) < 2 * longest for run in runs)
    if longest == 128:
        assert len(runs) == len(set(sentence_of_word))
    for number in range(len(corpus)):
        lengths = corpus.batch(np.array([number])).sentences.lengths.tolist()
        assert [each for each in lengths if each] == [len(run) for run in runs if run[0][0] == number]
