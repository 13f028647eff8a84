"""Epochs, validation and early stopping."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch

from docstrata.config.sections import TrainSettings
from docstrata.members.history import Epoch
from docstrata.members.inputs.encoding import EncodedDocuments
from docstrata.members.network.layers.network import Network
from docstrata.members.network.scoring import predict_logits
from docstrata.members.network.training.averaging import WeightAverage
from docstrata.members.network.training.checkpoints import Checkpoint, changing_weights
from docstrata.members.network.training.cuda.graphs import make_stepper
from docstrata.members.network.training.sampling import importance_weights
from docstrata.members.network.training.schedule import FEWEST_STEPS_PER_EPOCH as FEWEST_STEPS_PER_EPOCH
from docstrata.members.network.training.schedule import PAPER_BATCH_SIZE as PAPER_BATCH_SIZE
from docstrata.members.network.training.schedule import SMALLEST_BATCH_SIZE as SMALLEST_BATCH_SIZE
from docstrata.members.network.training.schedule import Schedule, epoch_documents
from docstrata.ragged.backends import choose_backend
from docstrata.system.console import progress
from docstrata.system.errors import UserError
from docstrata.system.runtime import reuse_freed_memory
from docstrata.targets import DEFAULT_TARGET, Target

# Reading a loss waits for the device, so a GPU reads them less often.
STEPS_BETWEEN_CHECKS = {"cpu": 1, "cuda": 100}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fit:
    epochs: list[Epoch]
    best: Epoch
    validation_logits: np.ndarray  # at the best epoch


def fit(
    network: Network,
    corpus: EncodedDocuments,
    labels: np.ndarray,
    train: np.ndarray,
    validation: np.ndarray,
    settings: TrainSettings,
    on_epoch: Callable[[Epoch], None] | None = None,
    sample_weights: np.ndarray | None = None,
    epochs_before: int = 0,
    checkpoint_file: Path | None = None,
    target: Target = DEFAULT_TARGET,
) -> Fit:
    """Train on the documents `train`, and leave the network as it was at its best epoch on `validation`.

    `sample_weights`, [documents], scales each one's loss. Epochs are numbered on from `epochs_before`.
    """
    reuse_freed_memory()
    device = network.vectors.device
    backend, schedule = choose_backend(device), Schedule.of(settings, len(train))
    log.info("training on %s by the %s path, in batches of %d", device, backend.name, schedule.batch_size)
    stepper = make_stepper(network, backend, settings, target)
    balanced = settings.class_weights == "balanced"
    weights = target.balancing_weights(labels, train) if balanced else np.ones(len(labels), np.float32)
    weights = weights if sample_weights is None else weights * sample_weights
    per_epoch = epoch_documents(settings, len(train), schedule.batch_size)
    average = WeightAverage(network, settings.average_epochs * per_epoch / schedule.batch_size)
    shuffler = np.random.default_rng(settings.seed)
    checkpoint = Checkpoint(checkpoint_file, network, stepper.optimizer, average, shuffler)
    state = checkpoint.restore()

    def draw(number: int) -> None:
        drawn = train if per_epoch == len(train) else shuffler.choice(train, per_epoch, replace=False)
        own_weights = weights.copy()
        if settings.skip_easy and number > 1:
            logits = predict_logits(network, backend, corpus, drawn)
            own_weights[drawn] *= (importance := importance_weights(logits, labels[drawn], shuffler, target))
            drawn = drawn[importance > 0]
        state.order, state.weights = (
            torch.from_numpy(shuffler.permutation(drawn)),
            torch.from_numpy(own_weights),
        )

    def train_epoch(number: int) -> float:
        assert state.order is not None
        size, losses = schedule.batch_size, state.losses
        batches = np.split(state.order.numpy(), range(size, len(state.order), size))
        with progress(f"epoch {number}", len(batches)) as advance:
            advance(len(losses))
            stepper.set_learning_rate((len(state.epochs) + len(losses) / len(batches)) / schedule.epochs)
            for loss in stepper.run(corpus, labels, state.weights.numpy(), batches[len(losses) :]):
                losses.append(loss)
                average.update()
                stepper.set_learning_rate((len(state.epochs) + len(losses) / len(batches)) / schedule.epochs)
                if len(losses) % STEPS_BETWEEN_CHECKS[device.type] == 0:
                    _require_finite(float(loss), number)
                if checkpoint.is_due():
                    checkpoint.save(state)
                advance(1)
        state.order, state.losses = None, []
        return float(np.average(torch.stack(losses).tolist(), weights=[len(batch) for batch in batches]))

    while not state.finished:
        number, started = epochs_before + len(state.epochs) + 1, time.perf_counter()
        if state.order is None:
            draw(number)
        train_loss, seconds = train_epoch(number), time.perf_counter() - started
        with average.applied():
            logits, targets = predict_logits(network, backend, corpus, validation), labels[validation]
            candidate = changing_weights(network)
        accuracy, loss = target.validate(logits, targets)
        epoch = Epoch(number, train_loss, loss, accuracy)
        _require_finite(train_loss + epoch.validation_loss, number)
        state.epochs.append(asdict(epoch))
        by_loss = settings.choose_by == "loss"
        score = (
            (-target.validate_calibrated(logits, targets).loss, accuracy) if by_loss else (accuracy, -loss)
        )
        state.selection_scores.append(score)
        since_best = (
            len(state.selection_scores) - 1 - state.selection_scores.index(max(state.selection_scores))
        )
        if not since_best:
            state.best_logits, state.best_weights = torch.from_numpy(logits), candidate
        state.finished = since_best >= schedule.patience or len(state.epochs) == schedule.epochs
        checkpoint.save(state)
        log.info(
            "epoch %d: loss %.4f in %.1f s; validation loss %.4f, %s %s",
            *(number, train_loss, seconds, loss, target.metric.title, target.metric.show(accuracy)),
        )
        if on_epoch:
            on_epoch(epoch)
    network.load_state_dict(state.best_weights, strict=False)
    epochs = [Epoch(**each) for each in state.epochs]
    best = epochs[state.selection_scores.index(max(state.selection_scores))]
    log.info("keeping epoch %d", best.epoch)
    return Fit(epochs, best, state.best_logits.numpy())


def _require_finite(loss: float, epoch: int) -> None:
    if not math.isfinite(loss):
        raise UserError(
            f"the loss is not finite ({loss}) in epoch {epoch}; lower train.lr, or set train.clip=5"
        )
