"""A vector for each vocabulary word: from fastText, a text file, the labels, or chance."""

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
from docstrata.text.vocabulary import REMOVED, UNKNOWN_INDEX, Vocabulary

RANDOM_DEVIATION = 0.1
# Vectors from labels: documents added to every count, and the spreads of the evidence and of the noise.
SMOOTHING, EVIDENCE_DEVIATION, NOISE_DEVIATION = 3, 0.2, 0.02
# fastText's default of two million takes 1.5 GB at 200 dimensions.
MOST_BUCKETS, BUCKETS_PER_WORD = 200_000, 10
# `auto` epochs: enough to read this many tokens, within these bounds.
TOKENS_TO_READ, FEWEST_EPOCHS, MOST_EPOCHS = 20_000_000, 4, 20

log = logging.getLogger(__name__)


def random_vectors(n_words: int, settings: EmbedSettings) -> np.ndarray:
    return RANDOM_DEVIATION * _noise(n_words, settings)


def _noise(n_rows: int, settings: EmbedSettings) -> np.ndarray:
    return np.random.default_rng(settings.seed).standard_normal((n_rows, settings.width), np.float32)


def vectors_from_labels(
    tokens: Iterable[pa.Table], labels: np.ndarray, vocabulary: Vocabulary, settings: EmbedSettings
) -> np.ndarray:
    """A start for text too short for fastText: each word's naive Bayes evidence for each class.

    Every class gets a random direction, so words that favour the same class begin close together.
    """
    counts, n_seen = np.full((len(vocabulary), labels.max() + 1), SMOOTHING, dtype=np.float32), 0
    for table in tokens:
        documents = pc.list_parent_indices(table["words"].combine_chunks()).to_numpy()
        documents, words = np.unique([documents, vocabulary.encode(table)], axis=1)
        np.add.at(counts, (words[words != REMOVED], labels[n_seen + documents[words != REMOVED]]), 1)
        n_seen += len(table)
    evidence = np.log(counts / counts.sum(0))
    evidence -= evidence.mean(1, keepdims=True)
    evidence[UNKNOWN_INDEX] = 0
    noise = _noise(sum(counts.shape), settings)
    directions = noise[len(vocabulary) :] * EVIDENCE_DEVIATION / counts.shape[1] ** 0.5
    return evidence @ directions + NOISE_DEVIATION * noise[: len(vocabulary)]


def train_fasttext(tokens: Iterable[pa.Table], vocabulary: Vocabulary, settings: EmbedSettings) -> np.ndarray:
    return fasttext_vectors(fit_fasttext(tokens, vocabulary, settings), vocabulary)


def fasttext_vectors(model: Any, vocabulary: Vocabulary) -> np.ndarray:
    return np.stack([model.get_word_vector(word) for word in vocabulary.words])


def fit_fasttext(
    tokens: Iterable[pa.Table], vocabulary: Vocabulary, settings: EmbedSettings, scratch: Path | None = None
) -> Any:
    """fastText reads the text as the network will: normalised, with rare words as the unknown token."""
    import fasttext

    n_tokens, epochs = vocabulary.n_tokens, settings.epochs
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
            minn=3 if settings.subwords else 0,
            maxn=6 if settings.subwords else 0,
            bucket=min(MOST_BUCKETS, BUCKETS_PER_WORD * len(vocabulary)),
            thread=worker_count() if settings.threads == "all" else settings.threads,
            label="\x01",  # cleaning removes this character, so no word is taken for a label
            verbose=2 if sys.stderr.isatty() and log.isEnabledFor(logging.INFO) else 0,
        )


def _as_lines(tokens: pa.Table, vocabulary: Vocabulary) -> list[str]:
    indices = vocabulary.encode(tokens)
    kept = np.flatnonzero(indices != REMOVED)
    offsets = np.searchsorted(kept, np.r_[0, pc.list_value_length(tokens["words"]).to_numpy().cumsum()])
    words = vocabulary.table["word"].take(indices[kept]).combine_chunks()
    return pc.binary_join(pa.ListArray.from_arrays(offsets.astype(np.int32), words), " ").to_pylist()
