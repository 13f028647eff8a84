"""A workspace's documents as a model reads them."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docstrata.config.sections import ModelSettings
from docstrata.config.workspace import Workspace
from docstrata.inputs.encoding import EncodedDocuments, Runs, encode
from docstrata.models.extras import PARAGRAPHS, TRANSFORMED
from docstrata.stack.folder import TrainedLinear, TrainedModel
from docstrata.stack.inference import with_extras
from docstrata.system.storage import read_selected
from docstrata.text.vocabulary import Vocabulary


def read_encoded(
    work: Workspace, rows: np.ndarray, vocabulary: Vocabulary, model: ModelSettings
) -> EncodedDocuments:
    """The words, units and trees of the documents for which `rows` is true."""
    return EncodedDocuments.concatenate(corpus for _, corpus in _encoded(work, rows, vocabulary, model))


def model_inputs(
    work: Workspace, rows: np.ndarray, model: TrainedModel
) -> Iterator[tuple[pa.Table, EncodedDocuments]]:
    """Each shard's tokens, and all that the model's networks read of it, with what stages have stored."""
    settings, transformer = model.description.model, model.network.transformer
    widths = {PARAGRAPHS: settings.paragraph_vector} if settings.paragraph_vector else {}
    if transformer is not None and not settings.tune_transformer:
        widths[TRANSFORMED] = transformer.width
    stored = {name: read_selected(work.table(name), rows) for name in widths}
    for tokens, corpus in _encoded(work, rows, model.vocabulary, settings):
        for name, width in widths.items():
            lists = next(stored[name])["vectors"]
            vectors = pc.list_flatten(lists).to_numpy().reshape(-1, width)
            corpus.extras[name] = Runs(vectors, pc.list_value_length(lists).to_numpy() // width)
        if len(corpus):
            yield tokens, with_extras(model, tokens, corpus)


def linear_source(model: ModelSettings) -> tuple[str, str]:
    """The table and the column that a linear baseline reads."""
    return (PARAGRAPHS, "vectors") if model.paragraph_vector else ("tokens", "words")


def linear_inputs(work: Workspace, rows: np.ndarray, model: ModelSettings) -> Iterator[pa.Table]:
    table, column = linear_source(model)
    return filter(len, read_selected(work.table(table), rows, [column]))


def linear_scores(work: Workspace, rows: np.ndarray, model: TrainedLinear) -> np.ndarray:
    """[documents, labels], not yet calibrated."""
    shards = linear_inputs(work, rows, model.description.model)
    return np.concatenate([model.linear.scores(shard, model.vocabulary) for shard in shards])


def _encoded(
    work: Workspace, rows: np.ndarray, vocabulary: Vocabulary, model: ModelSettings
) -> Iterator[tuple[pa.Table, EncodedDocuments]]:
    trees = read_selected(work.table("trees"), rows)  # yields nothing where the model needs no trees
    for tokens in read_selected(work.table("tokens"), rows, ["words", "sentence_starts"]):
        yield tokens, encode(tokens, next(trees, None), vocabulary, model)
