"""A vector for each vocabulary word."""

import logging

import pyarrow as pa

from docstrata.config.timing import timed
from docstrata.config.workspace import Workspace
from docstrata.corpus.parts import Parts
from docstrata.system.schemas import TRAIN, UNLABELLED, VECTORS
from docstrata.system.storage import read_selected, write_bytes, write_table
from docstrata.targets import TARGETS
from docstrata.text.subwords import Subwords
from docstrata.text.vector_files import read_vectors
from docstrata.text.vectors import fasttext_vectors, fit_fasttext, random_vectors, vectors_from_labels
from docstrata.text.vocabulary import SMALL_CORPUS_TOKENS, Vocabulary

# A start from the labels helps with very few documents. With more, the network trusts it too much.
FEW_DOCUMENTS = 400
# On less text, fastText's vectors nearly coincide.
FEWEST_FASTTEXT_TOKENS = 100_000

log = logging.getLogger(__name__)


@timed("network")
def run(work: Workspace) -> None:
    """Write vectors.parquet, and the vectors of subwords if the model reads those."""
    plan = work.read_plan("embed")
    settings = plan.embed
    reads_subwords = plan.model.subword_vectors
    parts = Parts(work)
    tokens = work.table("tokens")
    vocabulary = Vocabulary.load(work.table("vocabulary"), plan.vocab)
    source: str = settings.source
    if source == "auto":
        source = _choose_source(vocabulary.n_tokens, int(parts.rows(TRAIN).sum()), reads_subwords)
        log.info("with %s tokens of text, embed.source is %s", f"{vocabulary.n_tokens:,}", source)

    subwords = None
    if settings.path is not None:
        vectors = read_vectors(work.locate(settings.path), vocabulary, settings)
    elif source == "fasttext":
        text = read_selected(tokens, parts.rows(TRAIN, UNLABELLED), ["words"])
        model = fit_fasttext(text, vocabulary, settings, work.data)
        vectors = fasttext_vectors(model, vocabulary)
        if reads_subwords:
            subwords = Subwords.from_fasttext(model).to_bytes()
    elif source == "labels":
        text = read_selected(tokens, parts.rows(TRAIN), ["words"])
        strata, _ = TARGETS[parts.target].numbered_strata(parts.labels(TRAIN))
        vectors = vectors_from_labels(text, strata, vocabulary, settings)
    else:
        vectors = random_vectors(len(vocabulary), settings)

    write_bytes(work.arrays("subwords"), subwords)
    rows = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
    schema = VECTORS.with_metadata({"source": source})
    write_table(work.table("vectors"), pa.table([vocabulary.table["word"], rows], schema=schema))


def _choose_source(n_tokens: int, n_documents: int, reads_subwords: bool) -> str:
    if reads_subwords:
        return "fasttext"
    if n_documents < FEW_DOCUMENTS and n_tokens < SMALL_CORPUS_TOKENS:
        return "labels"
    return "fasttext" if n_tokens >= FEWEST_FASTTEXT_TOKENS else "random"
