"""Supervised fastText (Joulin et al., 2017), as a classifier and as a way to teach word vectors the labels.

fastText is given each n-gram's column number as a word. So no two n-grams share a bucket, and the
result folds into a linear model, which predicts without fastText.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from docstrata.members.baselines.features import WordNgrams, word_counts
from docstrata.members.baselines.linear import ABSENT_CLASS_GAP
from docstrata.members.baselines.task import LinearTask
from docstrata.members.inputs.blocks import Block
from docstrata.members.ngrams.linear import Coefficients
from docstrata.system.storage import scratch_folder

WIDTH = 10
RATES = (0.4, 0.8)
TUNING_RATE = 0.2
# Enough epochs for this many updates, within these bounds.
UPDATES = 120_000
FEWEST_EPOCHS = 5
MOST_EPOCHS = 200
_LABEL = "__label__"
_END_OF_LINE = "</s>"

CountedBlock = tuple[list[sparse.csr_matrix], np.ndarray]  # each shard's counts, and the truth


def fasttext_models(
    task: LinearTask, features: WordNgrams, blocks: Iterable[Block]
) -> Iterator[tuple[float, Coefficients]]:
    """Train a classifier at each learning rate, and yield the rate with it."""
    counted = (([features.counts([shard]) for shard in tokens], truth) for tokens, truth in blocks)
    with _training_file(counted, task) as options:
        for rate in RATES:
            model = _train(dim=WIDTH, lr=rate, **options)
            yield rate, _as_coefficients(model, len(features.hashes), task.n_outputs)


def tune_vectors(task: LinearTask, block: Block) -> np.ndarray:
    """Train the word vectors further, so that they predict their documents' labels."""
    tokens, truth = block
    vectors = task.vectors.copy()
    n_words, width = vectors.shape
    counts = [word_counts(shard, task.vocabulary) for shard in tokens if len(shard)]
    with _training_file([(counts, truth)], task) as options:
        start = Path(options["input"]).with_name("start.vec")
        numbered = np.column_stack([np.arange(n_words), vectors])
        np.savetxt(start, numbered, ["%d"] + ["%.5g"] * width, header=f"{n_words} {width}", comments="")
        model = _train(dim=width, lr=TUNING_RATE, pretrainedVectors=str(start), **options)
    rows, words = _numbered_words(model)
    vectors[words] = model.get_input_matrix()[rows]
    return vectors


def _as_coefficients(model: Any, n_features: int, n_outputs: int) -> Coefficients:
    """Fold the model's two matrices into one. Every document has an end of line, whose score is the bias."""
    scores = model.get_input_matrix() @ model.get_output_matrix().T
    biases = scores[model.get_word_id(_END_OF_LINE)]
    rows, columns = _numbered_words(model)
    weights = np.zeros((n_features, len(biases)), np.float32)
    weights[columns] = scores[rows] - biases

    outputs = np.array([int(label.removeprefix(_LABEL)) for label in model.labels])
    is_real = outputs < n_outputs  # and not the spare label
    weights = weights[:, is_real]
    biases = biases[is_real]

    # An output with no training document scores below the mean of the others.
    all_weights = np.repeat(weights.mean(1, keepdims=True, dtype=np.float32), n_outputs, 1)
    all_biases = np.full(n_outputs, float(biases.mean()) - ABSENT_CLASS_GAP)
    all_weights[:, outputs[is_real]] = weights
    all_biases[outputs[is_real]] = biases
    return Coefficients(all_weights, all_biases)


@contextmanager
def _training_file(blocks: Iterable[CountedBlock], task: LinearTask) -> Iterator[dict[str, Any]]:
    """Yield fastText's options. It reads in order, and a corpus may be sorted by label, so we shuffle."""
    random = np.random.default_rng(task.seed)
    spare_label = f"{_LABEL}{task.n_outputs}"  # fastText skips a line with no label
    n_documents = 0
    loss = "softmax"
    with scratch_folder(task.scratch) as folder:
        path = folder / "text.txt"
        with path.open("w", encoding="ascii", newline="\n") as file:
            for shards, truth in blocks:
                lines = [line for counts in shards for line in _lines(counts)]
                labels = _labels(task, truth)
                if set(map(len, labels)) != {1}:
                    loss = "ova"
                for row in random.permutation(len(lines)):
                    file.write(f"{' '.join(labels[row]) or spare_label} {lines[row]}\n")
                n_documents += len(lines)
        epochs = min(max(round(UPDATES / n_documents), FEWEST_EPOCHS), MOST_EPOCHS)
        yield {"input": str(path), "epoch": epochs, "seed": task.seed, "loss": loss}


def _labels(task: LinearTask, truth: np.ndarray) -> list[list[str]]:
    """Name each document's outputs that are above 0."""
    labels: list[list[str]] = [[] for _ in truth]
    for output, wanted in enumerate(task.target.outputs(truth)):
        for row in np.flatnonzero(wanted > 0):
            labels[row].append(f"{_LABEL}{output}")
    return labels


def _lines(counts: sparse.csr_matrix) -> list[str]:
    """Write each document as its features' column numbers, each as often as it occurs."""
    repeats = counts.data.astype(np.int64)
    words = pa.array(np.repeat(counts.indices, repeats)).cast(pa.string())
    offsets = np.r_[0, repeats.cumsum()][counts.indptr].astype(np.int32)
    return pc.binary_join(pa.ListArray.from_arrays(offsets, words), " ").to_pylist()


def _train(**options: Any) -> Any:
    import fasttext

    return fasttext.train_supervised(thread=1, verbose=0, **options)  # only one thread is repeatable


def _numbered_words(model: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows of the input matrix, and the number that each one stands for."""
    pairs = [(row, int(word)) for row, word in enumerate(model.words) if word != _END_OF_LINE]
    rows, numbers = np.array(pairs, dtype=np.int64).reshape(-1, 2).T
    return rows, numbers
