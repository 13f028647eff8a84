"""Fit the n-gram model on a corpus that memory holds, with strengths and weights from out-of-fold scores."""

import logging
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from docstrata.members.ngrams.counting import NgramCounts
from docstrata.members.ngrams.dual_ridge import RidgeLearner
from docstrata.members.ngrams.model import LONGEST_PHRASE, VIEWS, NgramModel, View
from docstrata.members.ngrams.views import SvmLearner, ViewData
from docstrata.system.console import progress
from docstrata.targets import Target
from docstrata.text.privacy import NearCopies

C_GRID = (10.0, 1.0, 0.1)  # tried in this order, while the loss falls

log = logging.getLogger(__name__)


class _Trial(NamedTuple):
    c: float
    scores: np.ndarray  # out of fold
    loss: float


def fit_in_folds(
    tokens: list[pa.Table],
    truth: np.ndarray,
    folds: np.ndarray,
    target: Target,
    copies: NearCopies,
    c_grid: Sequence[float] = C_GRID,
    characters: bool = True,
) -> tuple[NgramModel, np.ndarray]:
    """Return a model of all the documents, and the out-of-fold scores of those whose fold is not -1.

    With an empty `c_grid`, each view has its default C.
    """
    document_ids = copies.document_ids(tokens)
    n_outputs = len(target.labels)
    n_views = 3 if characters else 2
    fits_per_trial = len(np.unique(folds[folds >= 0])) * n_outputs
    most_trials = max(len(c_grid), 1)

    views = {}
    biases = []
    chosen = []
    with progress("n-grams", n_views * (most_trials * fits_per_trial + n_outputs)) as advance:
        for name, data in _choose_views(tokens, document_ids, n_outputs, characters):
            learner_type = RidgeLearner if name == "characters" else SvmLearner
            learner = learner_type(data, truth, target, advance)
            trials: list[_Trial] = []
            for c in c_grid or [data.default_c]:
                scores = _out_of_fold_scores(learner, folds, document_ids, c)
                trials.append(_Trial(c, scores, target.validate_calibrated(scores, truth[folds >= 0]).loss))
                if len(trials) > 1 and trials[-1].loss >= trials[-2].loss:
                    break
            advance((most_trials - len(trials)) * fits_per_trial)

            best = min(trials, key=lambda trial: trial.loss)
            coefficients = learner.fit(best.c)
            views[name] = View(data.features, coefficients.weights, data.idf)
            biases.append(coefficients.biases)
            chosen.append(best)
    if len(c_grid) > 1:
        choices = (f"{trial.c:g} for {name}" for name, trial in zip(VIEWS, chosen, strict=False))
        log.info("n-grams: C = %s", ", ".join(choices))

    held_out = [trial.scores for trial in chosen]
    mixture = target.calibrate(held_out, truth[folds >= 0], [1] * len(views))
    for view, scale in zip(views.values(), mixture.scales, strict=True):
        view.weights *= scale
    return NgramModel(biases=mixture.logits(*biases), **views), mixture.logits(*held_out)


def _choose_views(
    tokens: list[pa.Table], document_ids: np.ndarray, n_outputs: int, characters: bool
) -> Iterator[tuple[str, ViewData]]:
    """Count one view at a time, to spare memory. The IDF uses no label, so the folds share it."""

    def choose(ngrams: NgramCounts, tfidf: bool) -> ViewData:
        return ViewData.choose(ngrams, document_ids, n_outputs, tfidf)

    yield "phrases", choose(NgramCounts.of_words(tokens, LONGEST_PHRASE), tfidf=False)
    yield "words", choose(NgramCounts.of_words(tokens, 1), tfidf=True)
    if characters:
        data = choose(NgramCounts.of_characters(tokens), tfidf=True)
        if len(data.features):
            yield "characters", data


def _out_of_fold_scores(
    learner: SvmLearner | RidgeLearner, folds: np.ndarray, document_ids: np.ndarray, c: float
) -> np.ndarray:
    """Score each document that has a fold, in the documents' order."""
    masks = [folds == fold for fold in np.unique(folds[folds >= 0])]
    scores = np.concatenate([learner.held_out_scores(held, document_ids, c) for held in masks])
    rows = np.concatenate([np.flatnonzero(held) for held in masks])
    return scores[np.argsort(rows)]
