"""Supervised fastText (Joulin et al., 2017), as a classifier and as a way to teach word vectors the labels.

fastText is given each n-gram's column number as a word. So no two n-grams share a bucket, and the
result folds into a LinearModel, which predicts without fastText.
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
from docstrata.members.baselines.linear import LinearModel
from docstrata.members.baselines.task import LinearTask
from docstrata.members.inputs.blocks import Block
from docstrata.system.storage import scratch_folder

WIDTH, RATES, TUNING_RATE = 10, (0.4, 0.8), 0.2
# Enough epochs for this many updates, within these bounds.
UPDATES, FEWEST_EPOCHS, MOST_EPOCHS = 120_000, 5, 200
_LABEL, _END_OF_LINE = "__label__", "</s>"


def fasttext_models(
    task: LinearTask, features: WordNgrams, blocks: Iterable[Block]
) -> Iterator[tuple[float, LinearModel]]:
    """One for each learning rate."""
    counted = (([features.counts(shard) for shard in tokens], labels) for tokens, labels in blocks)
    with _training_file(counted, task) as options:
        for rate in RATES:
            yield rate, as_linear(_train(dim=WIDTH, lr=rate, **options), features, task.n_labels)


def as_linear(model: Any, features: WordNgrams, n_labels: int) -> LinearModel:
    """The end of the line is in every document's mean, so its score is the bias."""
    scores = model.get_input_matrix() @ model.get_output_matrix().T
    biases, (rows, columns) = scores[model.get_word_id(_END_OF_LINE)], _numbered_words(model)
    weights = np.zeros((len(features.hashes), len(biases)), np.float32)
    weights[columns] = scores[rows] - biases
    classes = np.array([int(label.removeprefix(_LABEL)) for label in model.labels])
    own = classes < n_labels
    return LinearModel.of_classes(features, weights[:, own], biases[own], classes[own], n_labels)


def tune_vectors(task: LinearTask, block: Block) -> np.ndarray:
    """The word vectors, trained on from where they are to predict their documents' labels."""
    (tokens, labels), vectors = block, task.vectors.copy()
    counts = [word_counts(shard, task.vocabulary) for shard in tokens if len(shard)]
    with _training_file([(counts, labels)], task) as options:
        start = Path(options["input"]).with_name("start.vec")
        numbered, (size, width) = np.column_stack([np.arange(len(vectors)), vectors]), vectors.shape
        np.savetxt(start, numbered, ["%d"] + ["%.5g"] * width, header=f"{size} {width}", comments="")
        model = _train(dim=width, lr=TUNING_RATE, pretrainedVectors=str(start), **options)
    rows, words = _numbered_words(model)
    vectors[words] = model.get_input_matrix()[rows]
    return vectors


@contextmanager
def _training_file(
    blocks: Iterable[tuple[list[sparse.csr_matrix], np.ndarray]], task: LinearTask
) -> Iterator[dict[str, Any]]:
    """Yield fastText's options. It reads in order, and a corpus may be sorted by label, so we shuffle.

    A document's labels are its outputs above 0. fastText skips a line with none, so that gets a spare one.
    """
    random, n_documents, loss = np.random.default_rng(task.seed), 0, "softmax"
    with scratch_folder(task.scratch) as folder:
        with (path := folder / "text.txt").open("w", encoding="ascii", newline="\n") as file:
            for shards, labels in blocks:
                lines = [line for counts in shards for line in _lines(counts)]
                names: list[list[str]] = [[] for _ in lines]
                for output, wanted in enumerate(task.target.outputs(labels)):
                    for row in np.flatnonzero(wanted > 0):
                        names[row].append(f"{_LABEL}{output}")
                loss = loss if set(map(len, names)) == {1} else "ova"
                order, spare = random.permutation(len(lines)), f"{_LABEL}{task.n_labels}"
                file.writelines(f"{' '.join(names[row]) or spare} {lines[row]}\n" for row in order)
                n_documents += len(lines)
        epochs = min(max(round(UPDATES / n_documents), FEWEST_EPOCHS), MOST_EPOCHS)
        yield {"input": str(path), "epoch": epochs, "seed": task.seed, "loss": loss}


def _lines(counts: sparse.csr_matrix) -> list[str]:
    repeats = counts.data.astype(np.int64)
    words = pa.array(np.repeat(counts.indices, repeats)).cast(pa.string())
    offsets = np.r_[0, repeats.cumsum()][counts.indptr].astype(np.int32)
    return pc.binary_join(pa.ListArray.from_arrays(offsets, words), " ").to_pylist()


def _train(**options: Any) -> Any:
    import fasttext

    return fasttext.train_supervised(thread=1, verbose=0, **options)  # only one thread is repeatable


def _numbered_words(model: Any) -> tuple[np.ndarray, np.ndarray]:
    """Rows of the input matrix, and the number that each one stands for."""
    pairs = [(row, int(word)) for row, word in enumerate(model.words) if word != _END_OF_LINE]
    rows, numbers = np.array(pairs, dtype=np.int64).reshape(-1, 2).T
    return rows, numbers
