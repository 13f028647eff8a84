"""Fit a recipe's weights. The first block chooses the features and C; the blocks' weights are averaged."""

import logging
from collections.abc import Iterable
from itertools import chain

import numpy as np
from scipy import sparse
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight

from docstrata.config.baselines import Recipe
from docstrata.members.baselines.choosing import choose_features, choose_ngrams
from docstrata.members.baselines.features import Features, Matrix, NoFeatures, stacked_rows
from docstrata.members.baselines.linear import ABSENT_CLASS_GAP, LinearModel
from docstrata.members.baselines.supervised import fasttext_models
from docstrata.members.baselines.task import LinearTask
from docstrata.members.inputs.blocks import update_mean
from docstrata.members.ngrams.svm import Terms, fit_output, fit_outputs
from docstrata.targets import OneLabel, Target

# C times a row's mean squared length, so that one grid serves counts, unit rows and dense vectors.
GRIDS = {"svm": (0.3, 1, 3, 10, 30), "logistic": (3, 10, 30, 100, 300)}
TOLERANCE, MOST_PASSES = 0.03, 100

log = logging.getLogger(__name__)


def majority(labels: np.ndarray, n_labels: int, target: Target | None = None) -> LinearModel:
    biases = (target or OneLabel.numbered(n_labels)).constant_logits(labels)
    return LinearModel(NoFeatures(), np.zeros((0, n_labels), np.float32), biases)


def fit_linear(recipe: Recipe, task: LinearTask) -> tuple[LinearModel, dict[str, float]]:
    """The model, and the setting that it was fitted with."""
    block = next(task.blocks)
    if recipe.learner == "fasttext":
        ngrams = choose_ngrams(recipe, block[0], task.n_labels)
        rate, model = _best(fasttext_models(task, ngrams, chain([block], task.blocks)), ngrams, task)
        return model, {"lr": rate}
    features = choose_features(recipe, task, block)
    rows, labels = stacked_rows(features, block[0], task.vocabulary), block[1]
    del block
    # Dense columns are standardised for the fit.
    length = np.square(rows.data).sum(dtype=float) / len(labels) if sparse.issparse(rows) else rows.shape[1]
    grid = [task.c] if task.c else [each / (float(length) or 1) for each in GRIDS[recipe.learner]]
    c, model = _best(((c, _fit(recipe, task, features, rows, labels, c)) for c in grid), features, task)
    del rows
    for n_fits, (tokens, labels) in enumerate(task.blocks, 2):
        other = _fit(recipe, task, features, stacked_rows(features, tokens, task.vocabulary), labels, c)
        update_mean(model.weights, other.weights, n_fits)
        update_mean(model.biases, other.biases, n_fits)
    return model, {"c": c}


def _best(
    candidates: Iterable[tuple[float, LinearModel]], features: Features, task: LinearTask
) -> tuple[float, LinearModel]:
    shards = [features.rows(shard, task.vocabulary) for shard in task.validation()]
    metric = task.target.metric

    def selection_score(candidate: tuple[float, LinearModel]) -> tuple[float, float]:
        value, model = candidate
        result = task.selection_score(np.vstack([rows @ model.weights for rows in shards]) + model.biases)
        log.info("at %.3g, validation %s is %s", value, metric.title, metric.show(result[0]))
        return result

    return max(candidates, key=selection_score)


def _fit(
    recipe: Recipe, task: LinearTask, features: Features, rows: Matrix, labels: np.ndarray, c: float
) -> LinearModel:
    """One class against the rest. The weights apply to the rows as they are given."""
    scaler = None if sparse.issparse(rows) else StandardScaler()
    rows = rows if scaler is None else scaler.fit_transform(rows)
    options = {"C": c, "tol": TOLERANCE, "max_iter": MOST_PASSES, "random_state": task.seed}
    shares = compute_sample_weight("balanced", labels) if task.balanced else None

    def fit(wanted: np.ndarray) -> Terms:
        return fit_output(rows, wanted, shares, recipe.learner == "logistic", **options)

    weights, biases = fit_outputs(task.target, labels, rows.shape[1], fit, ABSENT_CLASS_GAP)
    if scaler is not None:
        weights = (weights / scaler.scale_[:, None]).astype(np.float32)
        biases -= scaler.mean_ @ weights
    return LinearModel(features, weights, biases)
