"""A vector for each vocabulary word."""

import logging

import pyarrow as pa

from docstrata.config.sections import EmbedSettings, VocabSettings
from docstrata.schemas import TRAIN, UNLABELLED, VECTORS
from docstrata.steps.parts import Parts
from docstrata.storage import read_selected, write_table
from docstrata.text.vectors import random_vectors, read_vectors, train_fasttext, vectors_from_labels
from docstrata.text.vocabulary import SMALL_CORPUS_TOKENS, Vocabulary
from docstrata.workspace import Workspace

log = logging.getLogger(__name__)


def run(work: Workspace) -> None:
    settings, parts, tokens = work.settings("embed", EmbedSettings), Parts(work), work.table("tokens")
    vocabulary = Vocabulary.load(work.table("vocabulary"), work.settings("embed", VocabSettings))
    source = settings.source
    if source == "auto":
        source = "fasttext" if vocabulary.n_tokens >= SMALL_CORPUS_TOKENS else "labels"
        if source == "labels":
            log.info(
                "%s tokens are too few for fastText, so vectors start from the training labels",
                f"{vocabulary.n_tokens:,}",
            )
    if settings.path is not None:
        vectors = read_vectors(work.locate(settings.path), vocabulary, settings)
    elif source == "fasttext":
        vectors = train_fasttext(
            read_selected(tokens, parts.rows(TRAIN, UNLABELLED), ["words"]), vocabulary, settings
        )
    elif source == "labels":
        text = read_selected(tokens, parts.rows(TRAIN), ["words"])
        vectors = vectors_from_labels(text, parts.class_indices(TRAIN), vocabulary, settings)
    else:
        vectors = random_vectors(len(vocabulary), settings)
    rows = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
    schema = VECTORS.with_metadata({"source": source})
    write_table(work.table("vectors"), pa.table([vocabulary.table["word"], rows], schema=schema))
