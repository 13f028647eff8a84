"""Train a model's networks from several seeds, then again on what they all make of unlabelled text."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from docstrata.config.sections import TrainSettings
from docstrata.members.history import Epoch
from docstrata.members.inputs.encoding import EncodedDocuments
from docstrata.members.network.layers.network import Network
from docstrata.members.network.scoring import mean_logits
from docstrata.members.network.training.checkpoints import changing_weights
from docstrata.members.network.training.loop import Curve, fit
from docstrata.ragged.backends import choose_backend
from docstrata.targets import DEFAULT_TARGET, Target
from docstrata.targets.mixture import Mixture

# Before validation has its say, the network's share is half with this many training documents.
DOCUMENTS_FOR_HALF = 2000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingData:
    """This holds one corpus, and says which of its documents serve which purpose."""

    corpus: EncodedDocuments
    labels: np.ndarray  # [documents]; any value for an unlabelled one
    train: np.ndarray  # indices into the corpus, as are the next two
    validation: np.ndarray
    unlabelled: np.ndarray
    # [documents, labels]: another member's, for self-training. Training documents' are never read.
    teacher_scores: np.ndarray | None
    target: Target = DEFAULT_TARGET

    @property
    def prior_weight(self) -> float:
        """Return the networks' weight against another member's 1, which grows with the training data."""
        return min(len(self.train) / DOCUMENTS_FOR_HALF, 1)


@dataclass(frozen=True)
class Ensemble:
    """This holds the outcome of one round of training, calibrated together with any teacher."""

    curve: Curve  # the first network's
    network_logits: np.ndarray  # of the validation documents
    mixture: Mixture | None  # of the networks and the teacher
    temperature: float  # for networks that have no teacher

    def logits(self, network_logits: np.ndarray, data: TrainingData, documents: np.ndarray) -> np.ndarray:
        """Return these documents' calibrated logits, given the networks' mean logits for them."""
        if self.mixture is None or data.teacher_scores is None:
            return network_logits / self.temperature
        return self.mixture.logits(network_logits, data.teacher_scores[documents])

    def validate(self, data: TrainingData) -> tuple[float, float]:
        """Return the target's metric and the loss on the validation documents."""
        logits = self.logits(self.network_logits, data, data.validation)
        return data.target.validate(logits, data.labels[data.validation])


def fit_ensemble(
    networks: Sequence[Network],
    data: TrainingData,
    settings: TrainSettings,
    on_epoch: Callable[[Epoch], None] | None = None,
    state: Path | None = None,
) -> Ensemble:
    """Train the networks, and leave each with its best weights. Checkpoints go to the folder `state`."""
    curve, logits = _fit_round(networks, data, settings, on_epoch, state)
    first = _calibrate(curve, logits, data)
    if not settings.self_training or not len(data.unlabelled):
        return first

    with_guesses, weights = _guess_labels(networks, first, data)
    _log_validation(first, data)
    log.info("self-training, with %s unlabelled documents", f"{len(data.unlabelled):,}")
    first_weights = [changing_weights(network) for network in networks]
    settings = settings.model_copy(update={"epochs": settings.self_training})
    curve, logits = _fit_round(networks, with_guesses, settings, on_epoch, state, weights, len(curve.epochs))
    second = _calibrate(curve, logits, data)  # guesses add nothing to the networks' prior weight
    _log_validation(second, data)

    _, first_loss = first.validate(data)
    _, second_loss = second.validate(data)
    if second_loss < first_loss:
        kept = second
    else:
        kept = first
        log.info("self-training did not lower the validation loss, so the earlier weights are kept")
        for network, saved in zip(networks, first_weights, strict=True):
            network.load_state_dict(saved, strict=False)
    both_rounds = replace(kept.curve, epochs=first.curve.epochs + second.curve.epochs)
    return replace(kept, curve=both_rounds)


def _fit_round(
    networks: Sequence[Network],
    data: TrainingData,
    settings: TrainSettings,
    on_epoch: Callable[[Epoch], None] | None,
    state: Path | None,
    sample_weights: np.ndarray | None = None,
    epochs_before: int = 0,
) -> tuple[Curve, np.ndarray]:
    """Train each network from another seed. Return the first one's curve, and their validation logits."""
    curves = []
    for index, network in enumerate(networks):
        if len(networks) > 1:
            log.info("network %d of %d", index + 1, len(networks))
        seed = settings.seed + index + epochs_before * len(networks)
        curve = fit(
            network,
            data.corpus,
            data.labels,
            data.train,
            data.validation,
            settings.model_copy(update={"seed": seed}),
            on_epoch=on_epoch if index == 0 else None,
            sample_weights=sample_weights,
            epochs_before=epochs_before,
            checkpoint_file=state / f"{index}-{epochs_before}.checkpoint" if state else None,
            target=data.target,
        )
        curves.append(curve)
    return curves[0], np.mean([curve.validation_logits for curve in curves], 0)


def _guess_labels(
    networks: Sequence[Network], ensemble: Ensemble, data: TrainingData
) -> tuple[TrainingData, np.ndarray]:
    """Return data whose training part includes the unlabelled documents, and each document's weight."""
    backend = choose_backend(networks[0].vectors.device)
    network_logits = mean_logits(networks, backend, data.corpus, data.unlabelled)
    guesses, confidences = data.target.pseudo_labels(ensemble.logits(network_logits, data, data.unlabelled))
    labels = data.labels.copy()
    labels[data.unlabelled] = guesses
    weights = np.ones(len(labels), dtype=np.float32)
    weights[data.unlabelled] = confidences
    return replace(data, labels=labels, train=np.concatenate([data.train, data.unlabelled])), weights


def _calibrate(curve: Curve, network_logits: np.ndarray, data: TrainingData) -> Ensemble:
    truth = data.labels[data.validation]
    if data.teacher_scores is None:
        alone = data.target.calibrate([network_logits], truth, [1])
        return Ensemble(curve, network_logits, mixture=None, temperature=1 / alone.scales[0])
    scores = [network_logits, data.teacher_scores[data.validation]]
    mixture = data.target.calibrate(scores, truth, [data.prior_weight, 1])
    return Ensemble(curve, network_logits, mixture, temperature=1.0)


def _log_validation(ensemble: Ensemble, data: TrainingData) -> None:
    metric = data.target.metric
    score, loss = ensemble.validate(data)
    truth = data.labels[data.validation]
    network_score, network_loss = data.target.validate_calibrated(ensemble.network_logits, truth)
    log.info(
        "validation %s %s, loss %.4f; of the network alone %s, %.4f",
        metric.title,
        metric.show(score),
        loss,
        metric.show(network_score),
        network_loss,
    )
