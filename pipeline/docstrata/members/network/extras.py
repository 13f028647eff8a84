"""What some models read beside the words' indices, for encoded documents."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from docstrata.members.encoder.pieces import Pieces
from docstrata.members.inputs.encoding import EncodedDocuments, Runs
from docstrata.members.inputs.extras import PIECE_COUNTS, PIECES, SUBWORD_VECTORS, piece_units
from docstrata.members.network.layers.transformer import Transformer
from docstrata.text.subwords import Subwords
from docstrata.text.vocabulary import UNKNOWN_INDEX, Vocabulary, normalise

TRANSFORMER_TOKENS = 20_000  # at a time


def unknown_word_vectors(
    tokens: pa.Table, corpus: EncodedDocuments, vocabulary: Vocabulary, subwords: Subwords
) -> dict[str, Runs]:
    unknown = _of_words(tokens, corpus, "words").filter(corpus.words == UNKNOWN_INDEX).dictionary_encode()
    forms = [normalise(word, vocabulary.settings) or word for word in unknown.dictionary.to_pylist()]
    vectors = subwords.vectors(forms).astype(np.float16)[unknown.indices.to_numpy()]
    return {SUBWORD_VECTORS: Runs(vectors, corpus.word_counts - corpus.known_word_counts())}


def word_pieces(tokens: pa.Table, corpus: EncodedDocuments, pieces: Pieces) -> dict[str, Runs]:
    words = _of_words(tokens, corpus, "words")
    if pieces.reading is None:
        ids, counts = pieces.split(words)
    else:
        starts, ends = (_of_words(tokens, corpus, column).to_numpy() for column in ("starts", "ends"))
        follows_space = (starts != np.roll(ends, 1)).tolist()
        ids, counts = pieces.split_units(words.to_pylist(), follows_space, corpus.unit_lengths)
    per_document = np.diff(np.r_[0, counts.cumsum()][corpus.word_offsets])
    return {PIECES: Runs(ids, per_document), PIECE_COUNTS: Runs(counts, corpus.word_counts)}


@torch.no_grad()
def transform_units(
    corpus: EncodedDocuments, transformer: Transformer, advance: Callable[[float], None] | None = None
) -> Runs:
    """The corpus must hold its word pieces."""
    device, vectors = next(transformer.parameters()).device, [torch.empty(0, transformer.width)]
    for part in corpus.within_budget(np.arange(len(corpus)), TRANSFORMER_TOKENS):
        batch = corpus.batch(part).to(device)
        vectors.append(transformer(transformer.embed(batch.extras[PIECES]), piece_units(batch)).cpu())
        if advance:
            advance(len(part))
    return Runs(torch.cat(vectors).numpy(), corpus.document_lengths)


def _of_words(tokens: pa.Table, corpus: EncodedDocuments, column: str) -> pa.Array:
    """[words]: a column of TOKENS, for the tokens that the corpus keeps."""
    return pc.list_flatten(tokens[column].combine_chunks()).take(corpus.token_indices(tokens))
