"""Compute what some networks read beside the words' indices."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from docstrata.members.encoder.pieces import Pieces
from docstrata.members.inputs.encoding import EncodedDocuments, Runs
from docstrata.members.inputs.extras import PIECE_COUNTS, PIECES, SUBWORD_VECTORS, piece_units
from docstrata.members.network.layers.transformer import Transformer
from docstrata.ragged.indices import boundaries
from docstrata.text.subwords import Subwords
from docstrata.text.vocabulary import UNKNOWN_INDEX, Vocabulary, normalise

TRANSFORMER_TOKENS = 20_000  # at a time


def unknown_word_vectors(
    tokens: pa.Table, corpus: EncodedDocuments, vocabulary: Vocabulary, subwords: Subwords
) -> dict[str, Runs]:
    """Return the extra that gives each word outside the vocabulary a vector from its characters."""
    words = _word_column(tokens, corpus, "words")
    unknown = words.filter(corpus.words == UNKNOWN_INDEX).dictionary_encode()
    forms = [normalise(word, vocabulary.settings) or word for word in unknown.dictionary.to_pylist()]
    vectors = subwords.vectors(forms).astype(np.float16)[unknown.indices.to_numpy()]
    return {SUBWORD_VECTORS: Runs(vectors, corpus.word_counts - corpus.known_word_counts())}


def word_pieces(tokens: pa.Table, corpus: EncodedDocuments, pieces: Pieces) -> dict[str, Runs]:
    """Return the extras that hold a transformer's pieces, and how many of them each word has."""
    words = _word_column(tokens, corpus, "words")
    if pieces.reading is None:
        ids, counts = pieces.split(words)
    else:
        starts = _word_column(tokens, corpus, "starts").to_numpy()
        ends = _word_column(tokens, corpus, "ends").to_numpy()
        follows_space = (starts != np.roll(ends, 1)).tolist()
        ids, counts = pieces.split_units(words.to_pylist(), follows_space, corpus.unit_lengths)
    per_document = np.diff(boundaries(counts)[corpus.word_offsets])
    return {PIECES: Runs(ids, per_document), PIECE_COUNTS: Runs(counts, corpus.word_counts)}


@torch.no_grad()
def transform_units(corpus: EncodedDocuments, transformer: Transformer) -> Runs:
    """Return the transformer's vector for each unit. The corpus must hold its word pieces."""
    device = next(transformer.parameters()).device
    vectors = [torch.empty(0, transformer.width)]
    for documents in corpus.within_budget(np.arange(len(corpus)), TRANSFORMER_TOKENS):
        batch = corpus.batch(documents).to(device)
        embedded = transformer.embed(batch.extras[PIECES])
        vectors.append(transformer(embedded, piece_units(batch)).cpu())
    return Runs(torch.cat(vectors).numpy(), corpus.document_lengths)


def _word_column(tokens: pa.Table, corpus: EncodedDocuments, column: str) -> pa.Array:
    """Return a column of the token table, with one value for each token that the corpus keeps as a word."""
    return pc.list_flatten(tokens[column].combine_chunks()).take(corpus.token_indices(tokens))
