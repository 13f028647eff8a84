"""Fit the n-gram model on a corpus that memory holds, with strengths and weights from out-of-fold scores."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
from scipy import sparse

from docstrata.config.workspace import Workspace
from docstrata.corpus.parts import Parts
from docstrata.members.inputs import blocks
from docstrata.members.ngrams.characters import CharacterNgrams
from docstrata.members.ngrams.dual_ridge import DualRidge
from docstrata.members.ngrams.fit_in_blocks import (
    MOST_WEIGHTS,
    Fitted,
    choose_features,
    fit_ngram_model,
    fit_view,
)
from docstrata.members.ngrams.model import LONGEST, VIEWS, NgramModel, View
from docstrata.members.ngrams.words import Ngrams, inverse_frequencies
from docstrata.system.schemas import TRAIN, VALIDATION
from docstrata.system.storage import count_tokens, read_selected
from docstrata.targets import Target, target_of

C_GRID = (10.0, 1.0, 0.1)  # tried in this order, while the loss falls
# On a larger corpus, character n-grams take much memory and add little.
MOST_DOCUMENTS_FOR_CHARACTERS, MOST_TOKENS_FOR_CHARACTERS = 5000, 2_000_000

log = logging.getLogger(__name__)


def fit_ngrams(work: Workspace, parts: Parts, search: bool) -> tuple[NgramModel, np.ndarray | None]:
    """The model, and its scores of the held-out documents unless the corpus is too large for folds."""
    path, rows, target = work.table("tokens"), parts.rows(TRAIN, VALIDATION), target_of(parts)
    n_tokens = count_tokens(read_selected(path, rows, ["starts"]))
    if n_tokens > blocks.BLOCK_TOKENS:
        validation = read_selected(path, parts.rows(VALIDATION), ["words"])
        train, truth = blocks.training_blocks(work, parts), target.truth(parts, VALIDATION)
        return fit_ngram_model(train, validation, truth, len(target.labels), target), None
    tokens, labels = list(read_selected(path, rows, ["words"])), target.truth(parts, TRAIN, VALIDATION)
    characters = (
        search and len(labels) <= MOST_DOCUMENTS_FOR_CHARACTERS and n_tokens <= MOST_TOKENS_FOR_CHARACTERS
    )
    return fit_in_folds(tokens, labels, parts.folds(), target, C_GRID if search else [None], characters)


def fit_in_folds(
    tokens: list[pa.Table],
    labels: np.ndarray,
    folds: np.ndarray,
    target: Target,
    c_grid: Sequence[float | None] = C_GRID,
    characters: bool = True,
) -> tuple[NgramModel, np.ndarray]:
    """Features and their IDF use no label, so the folds share them."""
    readers, n_labels = [Ngrams(tokens, LONGEST), Ngrams(tokens, 1)], len(target.labels)
    views = choose_features(readers[0], readers[1], len(labels), n_labels)
    if characters:
        readers.append(spelt := CharacterNgrams(tokens))
        if len(features := spelt.commonest(2, MOST_WEIGHTS // n_labels)):
            weights = np.zeros((len(features), n_labels), np.float32)
            views.append(View(features, weights, inverse_frequencies(spelt.counts(features))))
    truth, held_out, biases, chosen = labels[folds >= 0], [], [], []
    kinds: list[type[_Svms | _Ridge]] = [_Svms, _Svms, _Ridge]
    for view, kind in zip(views, kinds, strict=False):
        learner, tried = kind(view, readers.pop(0).counts(view.features), labels, target), []
        for c in c_grid:
            scores = _out_of_fold(learner, folds, c)
            tried.append((target.validate_calibrated(scores, truth).loss, c, scores))
            if len(tried) > 1 and tried[-1][0] >= tried[-2][0]:
                break
        _, c, scores = min(tried, key=lambda each: each[0])
        view.weights, bias = learner.fit(c)
        held_out.append(scores)
        biases.append(bias)
        chosen.append(c)
    if len(c_grid) > 1:
        log.info("n-grams: C = %s", ", ".join(map("{:g} for {}".format, chosen, VIEWS)))
    mixture = target.calibrate(held_out, truth, [1] * len(views))
    scaled = (
        replace(view, weights=view.weights * scale) for view, scale in zip(views, mixture.scales, strict=True)
    )
    model = NgramModel(biases=mixture.logits(*biases), **dict(zip(VIEWS, scaled, strict=False)))
    return model, mixture.logits(*held_out)


class _Svms:
    """One for each label."""

    def __init__(self, view: View, counts: sparse.csr_matrix, labels: np.ndarray, target: Target) -> None:
        self.view, self.counts, self.labels, self.target = view, counts, labels, target

    def fit(self, c: float | None) -> Fitted:
        return fit_view(self.view, self.counts, self.labels, self.target, c)

    def held_out_scores(self, held: np.ndarray, c: float | None) -> np.ndarray:
        weights, biases = fit_view(self.view, self.counts[~held], self.labels[~held], self.target, c)
        return self.view.rows(self.counts[held]) @ weights + biases


class _Ridge:
    """For characters. A document holds so many n-grams of them that SVMs take far longer, to the same end."""

    def __init__(self, view: View, counts: sparse.csr_matrix, labels: np.ndarray, target: Target) -> None:
        wanted = np.column_stack(list(target.outputs(labels)))
        self.ridge, self.signs = (
            DualRidge(view.rows(counts)),
            2.0 * wanted - 1 if wanted.dtype == bool else wanted,
        )

    def fit(self, c: float | None) -> Fitted:
        return self.ridge.fit(self.signs, 0.5 / (c or 1))  # the penalty that an SVM's C stands for

    def held_out_scores(self, held: np.ndarray, c: float | None) -> np.ndarray:
        return self.ridge.held_out_scores(held, self.signs, 0.5 / (c or 1))


def _out_of_fold(learner: _Svms | _Ridge, folds: np.ndarray, c: float | None) -> np.ndarray:
    rows = [folds == fold for fold in np.unique(folds[folds >= 0])]
    by_fold = np.concatenate([learner.held_out_scores(held, c) for held in rows])
    return by_fold[np.argsort(np.concatenate(list(map(np.flatnonzero, rows))))]
