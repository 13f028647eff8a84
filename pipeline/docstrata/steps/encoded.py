"""A workspace's documents as a network reads them."""

import numpy as np

from docstrata.config.sections import ModelSettings
from docstrata.storage import read_selected
from docstrata.text.vocabulary import Vocabulary
from docstrata.training.encoding import EncodedDocuments, encode
from docstrata.workspace import Workspace


def read_encoded(
    work: Workspace, rows: np.ndarray, vocabulary: Vocabulary, model: ModelSettings
) -> EncodedDocuments:
    """The documents for which `rows` is true."""
    tokens = read_selected(work.table("tokens"), rows, ["words", "sentence_starts"])
    trees = read_selected(work.table("trees"), rows)  # yields nothing where the model needs no trees
    return EncodedDocuments.concatenate(
        encode(shard, next(trees, None), vocabulary, model) for shard in tokens
    )
