"""The train step for a baseline that is not a network."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import asdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docstrata.baselines.features import WordNgrams
from docstrata.baselines.fitting import fit_linear, majority
from docstrata.baselines.linear import LinearModel
from docstrata.baselines.task import LinearTask
from docstrata.config.baselines import RECIPES
from docstrata.config.sections import BaselineSettings, ModelSettings, TrainSettings, VocabSettings
from docstrata.config.workspace import Workspace
from docstrata.corpus.parts import Parts
from docstrata.evaluation.calibration import fit_temperature, log_loss
from docstrata.inputs.blocks import training_blocks
from docstrata.inputs.documents import linear_inputs, linear_scores, linear_source
from docstrata.members.network_fitting import describe
from docstrata.stack.folder import TrainedLinear, write_model
from docstrata.steps.baseline import fit_nbsvm
from docstrata.system.schemas import TRAIN, VALIDATION
from docstrata.system.storage import read_table, write_json
from docstrata.text.paragraphs import ParagraphVectors
from docstrata.text.vocabulary import Vocabulary
from docstrata.training.loop import Epoch

# At most this many documents, taken evenly, give the training loss, and choose C.
SAMPLED_DOCUMENTS, CHOOSING_DOCUMENTS = 2000, 50_000

log = logging.getLogger(__name__)


def train_linear(work: Workspace, on_epoch: Callable[[Epoch], None] | None) -> None:
    """The history gives the fit as one epoch."""
    settings, parts = work.settings("train", ModelSettings), Parts(work)
    vocabulary = Vocabulary.load(work.table("vocabulary"), work.settings("train", VocabSettings))
    linear, chosen = _fit(work, parts, settings, vocabulary)
    model = TrainedLinear(describe(work, parts.classes(), settings), linear, vocabulary)
    if settings.paragraph_vector:
        model.paragraphs = ParagraphVectors.from_bytes(work.arrays("paragraphs").read_bytes(), vocabulary)
    scores, truth = linear_scores(work, parts.rows(VALIDATION), model), parts.class_indices(VALIDATION)
    model.description.temperature = temperature = fit_temperature(scores, truth)
    write_model(model, work.model)

    rows, labels = _sample(parts, TRAIN, SAMPLED_DOCUMENTS)
    sampled = linear_scores(work, rows, model)
    loss, accuracy = log_loss(scores / temperature, truth), float(np.mean(scores.argmax(1) == truth))
    epoch = Epoch(1, log_loss(sampled / temperature, labels), loss, accuracy)
    log.info("%s: validation loss %.4f, accuracy %.1f%%", settings.name, loss, 100 * accuracy)
    if on_epoch:
        on_epoch(epoch)
    history = {
        "epochs": [asdict(epoch)],
        "best": asdict(epoch),
        "validation": {"accuracy": accuracy, "loss": loss, "documents": len(truth)},
        "unreadable": 0,
        "chosen": chosen,
    }
    write_json(work.data / "history.json", history)


def _sample(parts: Parts, part: str, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Its rows among all documents, and their classes."""
    rows = parts.rows(part)
    stride = -(-int(rows.sum()) // most)
    return rows & ((rows.cumsum() - 1) % stride == 0), parts.class_indices(part)[::stride]


def _fit(
    work: Workspace, parts: Parts, settings: ModelSettings, vocabulary: Vocabulary
) -> tuple[LinearModel, dict[str, float]]:
    recipe, n_labels = RECIPES[settings.name], len(parts.classes())
    choosing, truth = _sample(parts, VALIDATION, CHOOSING_DOCUMENTS)
    if recipe.learner == "majority":
        return majority(parts.class_indices(TRAIN), n_labels), {}
    if recipe.learner == "nbsvm":
        baseline = work.settings("train", BaselineSettings)
        hashes, svm, c = fit_nbsvm(work, parts, baseline)
        features = WordNgrams(hashes, baseline.ngrams, recipe.weighting)
        return LinearModel.of_classes(features, svm.weights, svm.biases, svm.classes, n_labels), {"c": c}

    def validation() -> Iterator[pa.Table]:
        return linear_inputs(work, choosing, settings)

    def selection_score(scores: np.ndarray) -> tuple[float, float]:
        loss = log_loss(scores / fit_temperature(scores, truth), truth)
        return float(np.mean(scores.argmax(1) == truth)), -loss

    train, vectors = work.settings("train", TrainSettings), read_table(work.table("vectors"))["vector"]
    task = LinearTask(
        training_blocks(work, parts, *linear_source(settings)),
        validation,
        selection_score,
        n_labels,
        vocabulary,
        pc.list_flatten(vectors).to_numpy().reshape(len(vocabulary), -1),
        settings.paragraph_vector,
        None if settings.c == "auto" else settings.c,
        train.class_weights == "balanced",
        train.seed,
        work.data,
    )
    return fit_linear(recipe, task)
