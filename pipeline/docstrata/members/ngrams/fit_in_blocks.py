"""Fit the n-gram model's views with fixed strengths, on a corpus of any size."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
from scipy import sparse

from docstrata.members.baselines.nbsvm import count_ratios, fit_scaled_svm
from docstrata.members.inputs.blocks import Block, stratified_folds, update_mean
from docstrata.members.ngrams.model import LONGEST, NgramModel, View
from docstrata.members.ngrams.svm import fit_outputs
from docstrata.members.ngrams.words import Ngrams, inverse_frequencies
from docstrata.targets import OneLabel, Target

PHRASE_C, WORD_C = 2.0, 1.0
# From this many documents on, a phrase must be in two of them.
DOCUMENTS_TO_PRUNE = 500
MOST_WEIGHTS = 10_000_000  # features times labels, in each view
# With fewer validation documents than this, folds of the training documents help to weigh the views.
AMPLE_VALIDATION, FOLDS = 500, 3

Fitted = tuple[np.ndarray, np.ndarray]  # weights, [features, labels], and biases


def fit_ngram_model(
    blocks: Iterable[Block],
    validation: Iterable[pa.Table],
    truth: np.ndarray,
    n_labels: int,
    target: Target | None = None,
) -> NgramModel:
    """The first block chooses the features. Each block is fitted alone, and their weights are averaged."""
    views: list[View] = []
    target = target or OneLabel.numbered(n_labels)
    biases, n_blocks, held_out = np.zeros((2, n_labels)), 0, []
    for n_blocks, (tokens, labels) in enumerate(blocks, 1):
        ngrams = Ngrams(tokens, LONGEST)
        views = views or choose_features(ngrams, Ngrams(tokens, 1), len(labels), n_labels)
        counts = [ngrams.counts(view.features) for view in views]
        del ngrams
        if n_blocks == 1 and len(truth) < AMPLE_VALIDATION:
            held_out = _cross_validate(views, counts, labels, target)
        for view, own, bias in zip(views, counts, biases, strict=True):
            weights, fitted_bias = fit_view(view, own, labels, target)
            update_mean(view.weights, weights, n_blocks)
            update_mean(bias, fitted_bias, n_blocks)

    shards = (Ngrams([table], LONGEST) for table in validation)
    scores = np.concatenate([np.stack([view.scores(shard) for view in views]) for shard in shards], 1)
    held_out.append((scores + biases[:, None], truth))
    scores, truth = (
        np.concatenate([each for each, _ in held_out], 1),
        np.concatenate([each for _, each in held_out]),
    )
    mixture = target.calibrate(list(scores), truth, (0.5, 0.5))
    for view, scale in zip(views, mixture.scales, strict=True):
        view.weights *= scale
    return NgramModel(views[0], views[1], mixture.logits(*biases))


def choose_features(phrases: Ngrams, words: Ngrams, n_documents: int, n_labels: int) -> list[View]:
    most, fewest = MOST_WEIGHTS // n_labels, 2 if n_documents >= DOCUMENTS_TO_PRUNE else 1
    single = words.commonest(1, most)
    several = phrases.commonest(fewest, most)
    several = several if len(several) else single
    idf = inverse_frequencies(words.counts(single))
    return [
        View(several, np.zeros((len(several), n_labels), np.float32)),
        View(single, np.zeros((len(single), n_labels), np.float32), idf),
    ]


def fit_view(
    view: View, counts: sparse.csr_matrix, labels: np.ndarray, target: Target, c: float | None = None
) -> Fitted:
    rows, present = view.rows(counts), counts.sign() if view.idf is None else None

    def fit(wanted: np.ndarray) -> tuple[np.ndarray, float]:
        if present is None:
            return fit_scaled_svm(rows, wanted, np.ones(rows.shape[1]), c or WORD_C)
        # The root tempers the ratios, which serves topics and many classes as well as opinion.
        return fit_scaled_svm(rows, wanted, np.sqrt(np.abs(count_ratios(present, wanted))), c or PHRASE_C)

    return fit_outputs(target, labels, rows.shape[1], fit, 1)


def _cross_validate(
    views: list[View], counts: list[sparse.csr_matrix], labels: np.ndarray, target: Target
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each fold, the scores of fits on the others, [views, documents, labels], and its labels."""
    folds = stratified_folds(np.unique(labels, axis=0, return_inverse=True)[1].ravel(), FOLDS)
    results = []
    for held in (folds == fold for fold in range(FOLDS) if len(labels) >= 2 * FOLDS):
        scores = []
        for view, own in zip(views, counts, strict=True):
            weights, biases = fit_view(view, own[~held], labels[~held], target)
            scores.append(view.rows(own[held]) @ weights + biases)
        results.append((np.stack(scores), labels[held]))
    return results
