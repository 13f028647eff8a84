"""Fit a recipe's weights. The first block chooses the features and C; the blocks' weights are averaged."""

import logging
from collections.abc import Iterable
from functools import partial
from itertools import chain, starmap

import numpy as np
import pyarrow as pa
from scipy import sparse
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight

from docstrata.config.baselines import Recipe
from docstrata.members.baselines.choosing import choose_features, choose_ngrams
from docstrata.members.baselines.features import Features, stacked_rows
from docstrata.members.baselines.linear import ABSENT_CLASS_GAP, LinearModel
from docstrata.members.baselines.supervised import fasttext_models
from docstrata.members.baselines.task import LinearTask
from docstrata.members.ngrams.linear import Advance, Coefficients, Matrix, average_in, fit_outputs
from docstrata.members.ngrams.svm import fit_output
from docstrata.system.console import progress

# C times a row's mean squared length, so that one grid serves counts, unit rows and dense vectors.
GRIDS = {"svm": (0.3, 1, 3, 10, 30), "logistic": (3, 10, 30, 100, 300)}
TOLERANCE = 0.03
MOST_PASSES = 100

Candidate = tuple[float, Coefficients]  # a setting's value, and what was fitted with it

log = logging.getLogger(__name__)


def fit_fasttext_recipe(recipe: Recipe, task: LinearTask) -> tuple[LinearModel, float]:
    """Return the model, and the learning rate that validation chose."""
    first_block = next(task.blocks)
    features = choose_ngrams(recipe, task, first_block[0])
    candidates = fasttext_models(task, features, chain([first_block], task.blocks))
    rate, coefficients = _best(candidates, features, task)
    return LinearModel(features, coefficients), rate


def fit_liblinear_recipe(recipe: Recipe, task: LinearTask) -> tuple[LinearModel, float]:
    """Return the model, and the value of C that validation chose."""
    with progress("baseline, outputs fitted", None) as advance:
        features, c, coefficients = _fit_first_block(recipe, task, advance)

        def fit_block(tokens: list[pa.Table], truth: np.ndarray) -> list[Coefficients]:
            return [_fit(recipe, task, advance, stacked_rows(features, tokens, task.vocabulary), truth, c)]

        average_in([coefficients], starmap(fit_block, task.blocks))
    return LinearModel(features, coefficients), c


def _fit_first_block(
    recipe: Recipe, task: LinearTask, advance: Advance
) -> tuple[Features, float, Coefficients]:
    tokens, truth = next(task.blocks)
    features = choose_features(recipe, task, (tokens, truth))
    rows = stacked_rows(features, tokens, task.vocabulary)
    del tokens
    candidates = ((c, _fit(recipe, task, advance, rows, truth, c)) for c in _c_grid(recipe, task, rows))
    c, coefficients = _best(candidates, features, task)
    return features, c, coefficients


def _c_grid(recipe: Recipe, task: LinearTask, rows: Matrix) -> list[float]:
    if task.c:
        return [task.c]
    if sparse.issparse(rows):
        squared_length = float(np.square(rows.data).sum(dtype=float)) / rows.shape[0]
    else:
        squared_length = rows.shape[1]  # dense columns are standardised for the fit
    return [value / (squared_length or 1) for value in GRIDS[recipe.learner]]


def _best(candidates: Iterable[Candidate], features: Features, task: LinearTask) -> Candidate:
    """Choose by the target's metric on the validation documents, and break a tie by the loss."""
    shards = [features.rows(shard, task.vocabulary) for shard in task.validation()]
    metric = task.target.metric

    def merit(candidate: Candidate) -> tuple[float, float]:
        value, coefficients = candidate
        scores = np.vstack([coefficients.scores(rows) for rows in shards])
        score, loss = task.target.validate_calibrated(scores, task.validation_truth)
        log.info("at %.3g, validation %s is %s", value, metric.title, metric.show(score))
        return score, -loss

    return max(candidates, key=merit)


def _fit(
    recipe: Recipe, task: LinearTask, advance: Advance, rows: Matrix, truth: np.ndarray, c: float
) -> Coefficients:
    """Fit one class against the rest. The weights apply to the rows as they are given."""
    scaler = None
    if not sparse.issparse(rows):
        scaler = StandardScaler()
        rows = scaler.fit_transform(rows)
    fit = partial(
        fit_output,
        rows,
        row_weights=compute_sample_weight("balanced", truth) if task.balanced else None,
        logistic=recipe.learner == "logistic",
        C=c,
        tol=TOLERANCE,
        max_iter=MOST_PASSES,
        random_state=task.seed,
    )
    fitted = fit_outputs(task.target, truth, rows.shape[1], fit, ABSENT_CLASS_GAP, advance)
    if scaler is None:
        return fitted
    weights = (fitted.weights / scaler.scale_[:, None]).astype(np.float32)
    return Coefficients(weights, fitted.biases - scaler.mean_ @ weights)
