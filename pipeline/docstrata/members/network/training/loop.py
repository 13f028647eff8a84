"""Train one network epoch by epoch, with validation and early stopping."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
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
from docstrata.members.network.training.cuda.choosing import make_stepper
from docstrata.members.network.training.sampling import importance_weights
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
class Curve:
    """This is one network's learning curve, with the epoch that was kept."""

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
) -> Curve:
    """Train on the documents `train`, and leave the network as it was at its best epoch on `validation`.

    `sample_weights`, [documents], scales each one's loss. Epochs are numbered on from `epochs_before`.
    """
    reuse_freed_memory()
    if settings.class_weights == "balanced":
        weights = target.balancing_weights(labels, train)
    else:
        weights = np.ones(len(labels), np.float32)
    if sample_weights is not None:
        weights = weights * sample_weights
    trainer = _Trainer(network, corpus, labels, train, settings, checkpoint_file, target)
    state = trainer.state

    while not state.finished:
        number = epochs_before + len(state.epochs) + 1
        started = time.perf_counter()
        if state.order is None:  # else a checkpoint holds the epoch under way
            trainer.draw_documents(number, weights)
        train_loss = trainer.train_epoch(number)
        seconds = time.perf_counter() - started
        epoch = trainer.finish_epoch(number, train_loss, validation)
        log.info(
            "epoch %d: loss %.4f in %.1f s; validation loss %.4f, %s %s",
            number,
            train_loss,
            seconds,
            epoch.validation_loss,
            target.metric.title,
            target.metric.show(epoch.validation_score),
        )
        if on_epoch:
            on_epoch(epoch)

    network.load_state_dict(state.best_weights, strict=False)
    epochs = [Epoch(**figures) for figures in state.epochs]
    best = epochs[state.best_index]
    log.info("keeping epoch %d", best.epoch)
    return Curve(epochs, best, state.best_logits.numpy())


class _Trainer:
    """This holds what the epochs of one fit share. All that they change is in `state`, which is saved."""

    def __init__(
        self,
        network: Network,
        corpus: EncodedDocuments,
        labels: np.ndarray,
        train: np.ndarray,
        settings: TrainSettings,
        checkpoint_file: Path | None,
        target: Target,
    ) -> None:
        self.network = network
        self.corpus = corpus
        self.labels = labels
        self.train = train
        self.settings = settings
        self.target = target
        self.device = network.vectors.device
        self.backend = choose_backend(self.device)
        self.schedule = Schedule.of(settings, len(train))
        batch_size = self.schedule.batch_size
        log.info(
            "training on %s by the %s path, in batches of %d", self.device, self.backend.name, batch_size
        )

        self.stepper = make_stepper(
            network, self.backend, settings, partial(target.losses, settings=settings)
        )
        self.per_epoch = epoch_documents(settings, len(train), batch_size)
        self.average = WeightAverage(network, settings.average_epochs * self.per_epoch / batch_size)
        self.shuffler = np.random.default_rng(settings.seed)
        self.checkpoint = Checkpoint(
            checkpoint_file, network, self.stepper.optimizer, self.average, self.shuffler
        )
        self.state = self.checkpoint.restore()

    def draw_documents(self, number: int, weights: np.ndarray) -> None:
        """Choose this epoch's documents, their order and their weights."""
        drawn = self.train
        if self.per_epoch != len(drawn):
            drawn = self.shuffler.choice(drawn, self.per_epoch, replace=False)
        weights = weights.copy()
        if self.settings.skip_easy and number > 1:
            logits = predict_logits(self.network, self.backend, self.corpus, drawn)
            importance = importance_weights(logits, self.labels[drawn], self.shuffler, self.target)
            weights[drawn] *= importance
            drawn = drawn[importance > 0]
        self.state.order = torch.from_numpy(self.shuffler.permutation(drawn))
        self.state.weights = torch.from_numpy(weights)

    def train_epoch(self, number: int) -> float:
        """Take the epoch's remaining steps, and return the mean loss of all its documents."""
        state = self.state
        assert state.order is not None
        size = self.schedule.batch_size
        batches = np.split(state.order.numpy(), range(size, len(state.order), size))
        remaining = batches[len(state.losses) :]
        with progress(f"epoch {number}", len(batches)) as advance:
            advance(len(state.losses))
            self._set_learning_rate(len(batches))
            for loss in self.stepper.run(self.corpus, self.labels, state.weights.numpy(), remaining):
                state.losses.append(loss)
                self.average.update()
                self._set_learning_rate(len(batches))
                if len(state.losses) % STEPS_BETWEEN_CHECKS[self.device.type] == 0:
                    _require_finite(float(loss), number)
                if self.checkpoint.is_due():
                    self.checkpoint.save(state)
                advance(1)
        losses = torch.stack(state.losses).tolist()
        state.order = None
        state.losses = []
        return float(np.average(losses, weights=[len(batch) for batch in batches]))

    def finish_epoch(self, number: int, train_loss: float, validation: np.ndarray) -> Epoch:
        """Validate the averaged weights, keep them if they are the best yet, and decide whether to stop."""
        state = self.state
        with self.average.applied():
            logits = predict_logits(self.network, self.backend, self.corpus, validation)
            weights = changing_weights(self.network)
        truth = self.labels[validation]
        score, loss = self.target.validate(logits, truth)
        _require_finite(train_loss + loss, number)
        epoch = Epoch(number, train_loss, loss, score)
        state.epochs.append(asdict(epoch))

        # The second value of a pair breaks ties.
        if self.settings.choose_by == "loss":
            _, calibrated_loss = self.target.validate_calibrated(logits, truth)
            state.selection_scores.append((-calibrated_loss, score))
        else:
            state.selection_scores.append((score, -loss))
        since_best = len(state.epochs) - 1 - state.best_index
        if since_best == 0:
            state.best_logits = torch.from_numpy(logits)
            state.best_weights = weights
        state.finished = since_best >= self.schedule.patience or len(state.epochs) == self.schedule.epochs
        self.checkpoint.save(state)
        return epoch

    def _set_learning_rate(self, n_batches: int) -> None:
        epochs_done = len(self.state.epochs) + len(self.state.losses) / n_batches
        self.stepper.set_learning_rate(epochs_done / self.schedule.epochs)


def _require_finite(loss: float, epoch: int) -> None:
    if not math.isfinite(loss):
        raise UserError(
            f"the loss is not finite ({loss}) in epoch {epoch}; lower train.lr, or set train.clip=5"
        )
