import numpy as np
import pytest

from docstrata.members.inputs.encoding import EncodedDocuments, Runs
from docstrata.members.network.training.spilling import spill
from docstrata.system.errors import UserError
from tests.corpora import random_documents
from tests.damage import little_room


def shard(shapes, seed):
    corpus = random_documents(shapes, seed=seed)
    corpus.sentence_lengths = Runs(corpus.unit_lengths, corpus.document_lengths)
    vectors = np.random.default_rng(seed).random((len(corpus.heads), 3)).astype(np.float16)
    corpus.extras["vectors"] = Runs(vectors, corpus.document_lengths)
    corpus.extras["nothing"] = Runs(np.empty((0, 2)), np.zeros(len(corpus), int))
    return corpus


def plain(corpus):
    runs = {"sentence_lengths": corpus.sentence_lengths, **corpus.extras}
    arrays = {name: each for name, each in vars(corpus).items() if isinstance(each, np.ndarray)}
    del arrays["word_tokens"], arrays["unit_tokens"]
    return arrays | {name: (each.rows, each.lengths) for name, each in runs.items()}


def test_it_equals_the_shards_joined_in_memory_and_leaves_no_file(tmp_path):
    shards = [shard([[3, 2], []], 0), shard([[]], 1), shard([[1, 0, 4], [7]], 2)]
    np.testing.assert_equal(plain(spill(iter(shards), tmp_path)), plain(EncodedDocuments.concatenate(shards)))
    assert not list(tmp_path.iterdir())


def test_a_full_disk_is_an_error(tmp_path):
    with little_room(), pytest.raises(UserError, match="no room"):
        spill([random_documents([[2000]])], tmp_path)
