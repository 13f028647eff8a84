"""Fit a baseline that is not a network."""

import numpy as np
import pyarrow.compute as pc

from docstrata.config.baselines import RECIPES
from docstrata.config.sections import BaselineSettings, ModelSettings, TrainSettings
from docstrata.members.base import Task
from docstrata.members.baselines.features import WordNgrams
from docstrata.members.baselines.fitting import fit_linear, majority
from docstrata.members.baselines.linear import LinearModel
from docstrata.members.baselines.nbsvm import fit_nbsvm
from docstrata.members.baselines.task import LinearTask
from docstrata.members.inputs.blocks import training_blocks
from docstrata.system.schemas import TRAIN, VALIDATION
from docstrata.system.storage import read_selected, read_table

CHOOSING_DOCUMENTS = 50_000  # at most so many, taken evenly, choose C


def fit_recipe(task: Task) -> tuple[LinearModel, dict[str, float]]:
    """The model, and the setting that validation chose."""
    work, settings = task.work, task.settings
    recipe, n_labels = RECIPES[str(settings.recipe)], len(task.target.labels)
    if recipe.learner == "majority":
        return majority(task.truth(TRAIN), n_labels, task.target), {}
    if recipe.learner == "nbsvm":
        baseline = work.settings("train", BaselineSettings)
        hashes, svm, c = fit_nbsvm(work, task.parts, baseline)
        features = WordNgrams(hashes, baseline.ngrams, recipe.weighting)
        return LinearModel(features, svm.weights, svm.biases), {"c": c}

    choosing, chosen = task.parts.sample(VALIDATION, CHOOSING_DOCUMENTS)
    table, column = linear_source(settings)

    def selection_score(scores: np.ndarray) -> tuple[float, float]:
        accuracy, loss = task.target.validate_calibrated(scores, task.truth(VALIDATION)[chosen])
        return accuracy, -loss

    train, vectors = work.settings("train", TrainSettings), read_table(work.table("vectors"))["vector"]
    linear_task = LinearTask(
        training_blocks(work, task.parts, table, column),
        lambda: filter(len, read_selected(work.table(table), choosing, [column])),
        selection_score,
        n_labels,
        task.vocabulary,
        pc.list_flatten(vectors).to_numpy().reshape(len(task.vocabulary), -1),
        settings.paragraph_vector,
        None if settings.c == "auto" else settings.c,
        train.class_weights == "balanced",
        train.seed,
        work.data,
        task.target,
    )
    return fit_linear(recipe, linear_task)


def linear_source(model: ModelSettings) -> tuple[str, str]:
    """The table and the column that a linear baseline reads."""
    return ("paragraphs", "vectors") if model.paragraph_vector else ("tokens", "words")
