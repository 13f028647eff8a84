"""A vector for each vocabulary word: from fastText, the labels, or chance."""

import logging
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docstrata.config.sections import EmbedSettings
from docstrata.system.runtime import worker_count
from docstrata.system.storage import scratch_folder
from docstrata.text.subwords import LONGEST_NGRAM, SHORTEST_NGRAM
from docstrata.text.vocabulary import REMOVED, UNKNOWN_INDEX, Vocabulary

RANDOM_DEVIATION = 0.1
# These shape the vectors from labels.
SMOOTHING = 3  # documents that are added to every count
EVIDENCE_DEVIATION = 0.2
NOISE_DEVIATION = 0.02
# fastText's default of two million takes 1.5 GB at 200 dimensions.
MOST_BUCKETS = 200_000
BUCKETS_PER_WORD = 10
# `auto` epochs are enough to read this many tokens, within these bounds.
TOKENS_TO_READ = 20_000_000
FEWEST_EPOCHS = 4
MOST_EPOCHS = 20

log = logging.getLogger(__name__)


def random_vectors(n_words: int, settings: EmbedSettings) -> np.ndarray:
    """Draw seeded normal vectors, [words, width]."""
    return RANDOM_DEVIATION * _noise(n_words, settings)


def _noise(n_rows: int, settings: EmbedSettings) -> np.ndarray:
    return np.random.default_rng(settings.seed).standard_normal((n_rows, settings.width), np.float32)


def vectors_from_labels(
    tokens: Iterable[pa.Table], labels: np.ndarray, vocabulary: Vocabulary, settings: EmbedSettings
) -> np.ndarray:
    """Start each word from its naive Bayes evidence for each class, where text is too short for fastText.

    Every class gets a random direction, so words that favour the same class begin close together.
    """
    n_classes = labels.max() + 1
    counts = np.full((len(vocabulary), n_classes), SMOOTHING, dtype=np.float32)
    start = 0
    for table in tokens:
        token_rows = pc.list_parent_indices(table["words"].combine_chunks()).to_numpy()
        rows, words = np.unique([token_rows, vocabulary.encode(table)], axis=1)  # once for each document
        is_word = words != REMOVED
        np.add.at(counts, (words[is_word], labels[start + rows[is_word]]), 1)
        start += len(table)

    evidence = np.log(counts / counts.sum(0))
    evidence -= evidence.mean(1, keepdims=True)
    evidence[UNKNOWN_INDEX] = 0
    word_noise, class_noise = np.split(_noise(len(vocabulary) + n_classes, settings), [len(vocabulary)])
    directions = class_noise * EVIDENCE_DEVIATION / int(n_classes) ** 0.5
    return evidence @ directions + NOISE_DEVIATION * word_noise


def fasttext_vectors(model: Any, vocabulary: Vocabulary) -> np.ndarray:
    """Read the vocabulary's vectors from a model that `fit_fasttext` trained, [words, width]."""
    return np.stack([model.get_word_vector(word) for word in vocabulary.words])


def fit_fasttext(
    tokens: Iterable[pa.Table], vocabulary: Vocabulary, settings: EmbedSettings, scratch: Path | None = None
) -> Any:
    """Train fastText on the text as the network will read it: normalised, with rare words as unknown."""
    import fasttext

    n_tokens = vocabulary.n_tokens
    epochs = settings.epochs
    if epochs == "auto":
        epochs = min(max(round(TOKENS_TO_READ / n_tokens), FEWEST_EPOCHS), MOST_EPOCHS)
    log.info("fastText: %d epochs over %s tokens", epochs, f"{n_tokens:,}")
    with scratch_folder(scratch) as folder:
        text = folder / "text.txt"
        with text.open("w", encoding="utf-8", newline="\n") as file:
            for table in tokens:
                file.writelines(line + "\n" for line in _as_lines(table, vocabulary))
        return fasttext.train_unsupervised(
            str(text),
            model=settings.algorithm,
            dim=settings.width,
            epoch=epochs,
            ws=settings.window,
            minCount=1,
            minn=SHORTEST_NGRAM if settings.subwords else 0,
            maxn=LONGEST_NGRAM if settings.subwords else 0,
            bucket=min(MOST_BUCKETS, BUCKETS_PER_WORD * len(vocabulary)),
            thread=worker_count() if settings.threads == "all" else settings.threads,
            label="\x01",  # cleaning removes this character, so no word is taken for a label
            verbose=2 if sys.stderr.isatty() and log.isEnabledFor(logging.INFO) else 0,
        )


def _as_lines(tokens: pa.Table, vocabulary: Vocabulary) -> list[str]:
    indices = vocabulary.encode(tokens)
    kept = np.flatnonzero(indices != REMOVED)
    token_offsets = np.r_[0, pc.list_value_length(tokens["words"]).to_numpy().cumsum()]
    offsets = np.searchsorted(kept, token_offsets)
    words = vocabulary.table["word"].take(indices[kept]).combine_chunks()
    return pc.binary_join(pa.ListArray.from_arrays(offsets.astype(np.int32), words), " ").to_pylist()
