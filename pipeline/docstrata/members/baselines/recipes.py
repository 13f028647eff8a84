"""Hand a baseline that is not a network its data and settings, and fit it."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docstrata.config.baselines import RECIPES
from docstrata.corpus.parts import COPY_SET
from docstrata.members.base import Task
from docstrata.members.baselines.features import NoFeatures
from docstrata.members.baselines.fitting import fit_fasttext_recipe, fit_liblinear_recipe
from docstrata.members.baselines.linear import LinearModel
from docstrata.members.baselines.nbsvm import fit_nbsvm
from docstrata.members.baselines.task import LinearTask
from docstrata.members.inputs.blocks import training_blocks
from docstrata.members.ngrams.linear import Coefficients
from docstrata.system.schemas import TRAIN, VALIDATION
from docstrata.system.storage import read_selected, read_table
from docstrata.text.privacy import NearCopies

CHOOSING_DOCUMENTS = 50_000  # at most so many, taken evenly, choose C


def fit_recipe(task: Task) -> tuple[LinearModel, dict[str, float]]:
    """Return the model, and the setting that validation chose."""
    recipe = RECIPES[str(task.settings.recipe)]
    match recipe.learner:
        case "majority":
            weights = np.zeros((0, len(task.target.labels)), np.float32)
            biases = task.target.constant_logits(task.truth(TRAIN))
            return LinearModel(NoFeatures(), Coefficients(weights, biases)), {}
        case "nbsvm":
            nbsvm = fit_nbsvm(
                training_blocks(task.work, task.parts),
                task.tokens(task.parts.rows(VALIDATION)),
                task.truth(VALIDATION),
                task.target,
                _copies(task),
                task.plan.baseline,
            )
            return LinearModel(nbsvm.features, nbsvm.coefficients), {"c": nbsvm.c}
        case "fasttext":
            model, rate = fit_fasttext_recipe(recipe, _linear_task(task))
            return model, {"lr": rate}
    model, c = fit_liblinear_recipe(recipe, _linear_task(task))
    return model, {"c": c}


def _linear_task(task: Task) -> LinearTask:
    work = task.work
    table = "tokens"
    column = "words"
    if task.settings.paragraph_vector:
        table = "paragraphs"
        column = "vectors"
    choosing_rows, chosen = task.parts.sample(VALIDATION, CHOOSING_DOCUMENTS)

    def validation() -> Iterator[pa.Table]:
        return filter(len, read_selected(work.table(table), choosing_rows, [column]))

    train = task.plan.train
    vectors = pc.list_flatten(read_table(work.table("vectors"))["vector"]).to_numpy()
    return LinearTask(
        target=task.target,
        blocks=training_blocks(work, task.parts, table, column),
        copies=_copies(task),
        validation=validation,
        validation_truth=task.truth(VALIDATION)[chosen],
        vocabulary=task.vocabulary,
        vectors=vectors.reshape(len(task.vocabulary), -1),
        paragraph_width=task.settings.paragraph_vector,
        c=None if task.settings.c == "auto" else task.settings.c,
        balanced=train.class_weights == "balanced",
        seed=train.seed,
        scratch=work.data,
    )


def _copies(task: Task) -> NearCopies:
    rows = task.parts.rows(TRAIN)
    return NearCopies.find(task.tokens(rows), task.parts.column(COPY_SET)[rows])
