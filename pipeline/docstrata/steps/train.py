"""Train the networks, calibrate them on validation data, and write a model folder and the learning curve."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import asdict

import numpy as np
import torch

from docstrata.config.baselines import RECIPES
from docstrata.config.sections import ModelSettings, TrainSettings
from docstrata.config.workspace import Workspace
from docstrata.corpus.labels import as_numbers, mean_absolute_error
from docstrata.corpus.parts import Parts
from docstrata.inputs.documents import model_inputs
from docstrata.inputs.encoding import EncodedDocuments
from docstrata.members.network_fitting import untrained_model
from docstrata.stack.folder import TrainedModel, write_model
from docstrata.system.distributed import process_group
from docstrata.system.errors import UserError
from docstrata.system.runtime import choose_device, flushing_denormals, process_rank
from docstrata.system.schemas import TRAIN, UNLABELLED, VALIDATION
from docstrata.system.storage import write_json
from docstrata.training.ensemble import Task, fit_ensemble
from docstrata.training.loop import Epoch
from docstrata.training.spilling import spill

log = logging.getLogger(__name__)


@flushing_denormals()
def run(work: Workspace, on_epoch: Callable[[Epoch], None] | None = None) -> None:
    if work.settings("train", ModelSettings).name in RECIPES:
        from docstrata.members.linear_fitting import train_linear  # scikit-learn takes a second to import

        if not process_rank():
            train_linear(work, on_epoch)
        return
    settings, parts = work.settings("train", TrainSettings), Parts(work)
    if settings.ordinal and as_numbers(parts.classes()) is None:
        raise UserError("train.ordinal needs labels that are numbers; number the ratings, or set it to false")
    with (
        process_group(choose_device()) as device,
        torch.random.fork_rng(devices=[device] * (device.type == "cuda")),
    ):
        torch.manual_seed(settings.seed)
        model = untrained_model(work, parts.classes(), device)
        if process_rank():  # or all would drop out the same values
            torch.manual_seed(settings.seed + process_rank())
        task = _read_task(work, parts, model, settings)
        result = fit_ensemble(model.networks, task, settings, on_epoch, work.state)
    if process_rank():
        return
    model.description.temperature, model.description.fusion = result.temperature, result.mixture
    write_model(model, work.model)
    validation, labels = result.validation_scores(task), np.array(model.description.labels)
    guesses = result.logits(result.network_logits, task, task.validation).argmax(1)
    error = mean_absolute_error(parts.labels(VALIDATION), labels[guesses].tolist(), labels.tolist())
    history = {
        "epochs": list(map(asdict, result.curve.epochs)),
        "best": asdict(result.curve.best),
        "validation": validation | {"mean_absolute_error": error},
        "unreadable": int(parts.rows(TRAIN).sum()) - len(task.train),
    }
    write_json(work.data / "history.json", history)


def _read_task(work: Workspace, parts: Parts, model: TrainedModel, settings: TrainSettings) -> Task:
    """Test documents are never read here."""
    used = (TRAIN, VALIDATION, UNLABELLED) if settings.self_training else (TRAIN, VALIDATION)
    rows = parts.rows(*used)
    is_train, is_validation = parts.rows(TRAIN)[rows], parts.rows(VALIDATION)[rows]
    scores = np.zeros((len(is_train), len(model.description.labels)), dtype=np.float32)
    readable = np.zeros_like(is_train)

    def shards() -> Iterator[EncodedDocuments]:
        start, reads_roots = 0, model.description.model.composer == "root"
        for tokens, shard in model_inputs(work, rows, model):
            own = slice(start, start := start + len(shard))
            readable[own] = shard.readable()
            if model.ngrams is not None:
                scores[own][~is_train[own]] = model.ngrams.scores([tokens.filter(~is_train[own])])
            # The other units would be encoded, and then ignored.
            yield shard.roots() if reads_roots and not (shard.sentence_lengths or shard.extras) else shard

    corpus = spill(shards(), work.data)
    if not np.any(is_train & readable):
        if model.description.model.units == "characters":
            raise UserError("no training document holds a Latin letter; choose a model that reads words")
        raise UserError("no training document holds a word of the vocabulary; lower vocab.min_count")
    if unreadable := int(np.sum(is_train & ~readable)):
        log.warning("training documents skipped for holding only unknown words: %d", unreadable)
    return Task(
        corpus,
        parts.class_indices(*used).clip(min=0),
        np.flatnonzero(is_train & readable),
        np.flatnonzero(is_validation),
        np.flatnonzero(~is_train & ~is_validation & readable),
        None if model.ngrams is None else scores,
    )
