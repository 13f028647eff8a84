"""Train a model's networks from several seeds, then again on what they all make of unlabelled text."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from docstrata.config.sections import TrainSettings
from docstrata.members.inputs.encoding import EncodedDocuments
from docstrata.members.network.layers.network import Network
from docstrata.members.network.scoring import predict_logits
from docstrata.members.network.training.checkpoints import changing_weights
from docstrata.members.network.training.loop import Epoch, Fit, fit
from docstrata.ragged.backends import choose_backend
from docstrata.targets import DEFAULT_TARGET, Target
from docstrata.targets.mixture import Mixture

# Before validation has its say, the network's share is half with this many training documents.
DOCUMENTS_FOR_HALF = 2000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Task:
    corpus: EncodedDocuments
    labels: np.ndarray  # [documents]; any value for an unlabelled one
    train: np.ndarray  # indices into the corpus, as are the next two
    validation: np.ndarray
    unlabelled: np.ndarray
    # [documents, labels]: the other members', for self-training. Training documents' are never read.
    ngram_scores: np.ndarray | None
    target: Target = DEFAULT_TARGET

    @property
    def prior_weight(self) -> float:
        return min(len(self.train) / DOCUMENTS_FOR_HALF, 1)


@dataclass(frozen=True)
class Ensemble:
    curve: Fit  # the first network's
    network_logits: np.ndarray  # of the validation documents
    mixture: Mixture | None
    temperature: float

    def logits(self, network_logits: np.ndarray, task: Task, documents: np.ndarray) -> np.ndarray:
        if self.mixture is None or task.ngram_scores is None:
            return network_logits / self.temperature
        return self.mixture.logits(network_logits, task.ngram_scores[documents])

    def validation_scores(self, task: Task) -> dict[str, float]:
        truth, logits = task.labels[task.validation], self.logits(self.network_logits, task, task.validation)
        scores = task.target.validate(logits, truth)._asdict() | {"documents": len(truth)}
        alone = task.target.validate_calibrated(self.network_logits, truth)
        return scores | {"network_accuracy": alone.accuracy, "network_loss": alone.loss}


def fit_ensemble(
    networks: Sequence[Network],
    task: Task,
    settings: TrainSettings,
    on_epoch: Callable[[Epoch], None] | None = None,
    state: Path | None = None,
) -> Ensemble:
    """Each network is left with its best weights. Checkpoints go to the folder `state`."""

    def fit_all(
        labels: np.ndarray,
        train: np.ndarray,
        settings: TrainSettings,
        weights: np.ndarray | None,
        before: int,
    ) -> Ensemble:
        fits, data = [], (task.corpus, labels, train, task.validation)
        for index, network in enumerate(networks):
            if len(networks) > 1:
                log.info("network %d of %d", index + 1, len(networks))
            own = settings.model_copy(update={"seed": settings.seed + index + before * len(networks)})
            report = None if index else on_epoch
            kept = state and state / f"{index}-{before}.checkpoint"
            fits.append(fit(network, *data, own, report, weights, before, kept, task.target))
        return _calibrate(fits, task)

    first = fit_all(task.labels, task.train, settings, None, 0)
    if not settings.self_training or not len(task.unlabelled):
        return first

    backend = choose_backend(networks[0].vectors.device)
    alone = np.mean([predict_logits(each, backend, task.corpus, task.unlabelled) for each in networks], 0)
    labels, weights = task.labels.copy(), np.ones(len(task.labels), dtype=np.float32)
    guesses = task.target.pseudo_labels(first.logits(alone, task, task.unlabelled))
    labels[task.unlabelled], weights[task.unlabelled] = guesses
    _log_validation(first, task)
    log.info("self-training, with %s unlabelled documents", f"{len(task.unlabelled):,}")
    earlier = [changing_weights(network) for network in networks]
    again = settings.model_copy(update={"epochs": settings.self_training})
    second = fit_all(labels, np.r_[task.train, task.unlabelled], again, weights, len(first.curve.epochs))
    _log_validation(second, task)
    kept = min(first, second, key=lambda ensemble: ensemble.validation_scores(task)["loss"])
    if kept is first:
        log.info("self-training did not lower the validation loss, so the earlier weights are kept")
        for network, saved in zip(networks, earlier, strict=True):
            network.load_state_dict(saved, strict=False)
    return replace(kept, curve=replace(kept.curve, epochs=first.curve.epochs + second.curve.epochs))


def _log_validation(ensemble: Ensemble, task: Task) -> None:
    scores, metric = ensemble.validation_scores(task), task.target.metric
    log.info(
        "validation %s %s, loss %.4f; of the network alone %s, %.4f",
        *(metric.title, metric.show(scores["accuracy"]), scores["loss"]),
        *(metric.show(scores["network_accuracy"]), scores["network_loss"]),
    )


def _calibrate(fits: list[Fit], task: Task) -> Ensemble:
    logits, truth = np.mean([each.validation_logits for each in fits], 0), task.labels[task.validation]
    if task.ngram_scores is None:
        return Ensemble(fits[0], logits, None, 1 / task.target.calibrate([logits], truth, [1]).scales[0])
    scores = [logits, task.ngram_scores[task.validation]]
    return Ensemble(fits[0], logits, task.target.calibrate(scores, truth, [task.prior_weight, 1]), 1.0)
