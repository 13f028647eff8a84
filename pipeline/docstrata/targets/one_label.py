"""Each document has one of several labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from scipy.special import logsumexp, softmax

from docstrata.config.sections import TrainSettings
from docstrata.corpus.labels import as_numbers
from docstrata.corpus.parts import Parts
from docstrata.evaluation.scores import Scores, score
from docstrata.system.errors import UserError
from docstrata.targets.calibration import fit_temperature, log_loss, probabilities
from docstrata.targets.mixture import Mixture, fit_mixture

if TYPE_CHECKING:
    from torch import Tensor

RARITY_POWER = 0.25
_TYPES: dict[str, Callable[[str], Any]] = {"str": str, "int": int, "float": float, "bool": "True".__eq__}


class Validation(NamedTuple):
    accuracy: float
    loss: float


@dataclass(frozen=True)
class OneLabel:
    """Scores and logits are [documents, labels]. A document's truth is the index of its label."""

    labels: Sequence[str] = ()

    @classmethod
    def of(cls, parts: Parts, settings: TrainSettings) -> Self:
        if settings.ordinal and as_numbers(parts.classes()) is None:
            raise UserError(
                "train.ordinal needs labels that are numbers; number the ratings, or set it to false"
            )
        return cls(parts.classes())

    def truth(self, parts: Parts, *names: str) -> np.ndarray:
        """Of the documents in those parts. An unlabelled one gets any valid value."""
        return parts.class_indices(*names).clip(min=0)

    def losses(self, logits: "Tensor", truth: "Tensor", settings: TrainSettings) -> "Tensor":
        from docstrata.targets.losses import document_losses

        return document_losses(logits, truth, settings.ordinal)

    def balancing_weights(self, truth: np.ndarray, train: np.ndarray) -> np.ndarray:
        """[documents]: with these, each label counts equally among the documents `train`."""
        counts = np.bincount(truth[train], minlength=truth.max() + 1)
        return (len(train) / (np.count_nonzero(counts) * counts.clip(min=1)))[truth].astype(np.float32)

    def balanced(self, mixture: Mixture, truth: np.ndarray) -> Mixture:
        """For documents in which each label is as common as the others, and not as in `truth`."""
        counts = np.bincount(truth, minlength=len(self.labels)).clip(min=1)
        return mixture.model_copy(
            update={"biases": (mixture.biases - np.log(counts / counts.mean())).tolist()}
        )

    def errors(self, logits: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """[documents], from 0 to 1."""
        return 1 - self.probabilities(logits)[np.arange(len(truth)), truth]

    def pseudo_labels(self, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Guesses and their weights. Each counts by its lead over the next, so a toss-up teaches nothing."""
        return self.decide(logits), np.ptp(np.sort(self.probabilities(logits))[:, -2:], axis=1)

    def regressands(self, truth: np.ndarray) -> np.ndarray:
        """[documents, labels]: what a ridge head is fitted to. It would shrink a rare label's scores most."""
        shares = (np.bincount(truth, minlength=len(self.labels)) + 1) / len(truth)
        return np.diag(shares**-RARITY_POWER).astype(np.float32)[truth]

    def calibrate(
        self, scores: Sequence[np.ndarray], truth: np.ndarray, prior: Sequence[float], anchored: bool = False
    ) -> Mixture:
        """How members' scores add up to calibrated logits. `prior` gives the weights to expect.

        With `anchored`, the first scores are logits that other documents have calibrated already.
        """
        if len(scores) == 1:
            return Mixture.of_one(fit_temperature(scores[0], truth))
        return fit_mixture(scores, truth, prior, anchored)

    def held_out_losses(self, logits: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """[documents]"""
        return logsumexp(logits, axis=1) - logits[np.arange(len(truth)), truth]

    def validate(self, logits: np.ndarray, truth: np.ndarray) -> Validation:
        return Validation(float(np.mean(self.decide(logits) == truth)), log_loss(logits, truth))

    def validate_calibrated(self, scores: np.ndarray, truth: np.ndarray) -> Validation:
        """So that scores do not lose merely for being too sure or too shy."""
        return self.validate(self.calibrate([scores], truth, [1]).logits(scores), truth)

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return probabilities(logits, 1)

    def decide(self, logits: np.ndarray) -> np.ndarray:
        return logits.argmax(1)

    def answers(self, logits: np.ndarray) -> list[str]:
        return [self.labels[index] for index in self.decide(logits)]

    def typed(self, answers: Sequence[str], label_type: str) -> list[Any]:
        """As the labels were given through Python."""
        return list(map(_TYPES[label_type], answers))

    def columns(self, logits: np.ndarray) -> dict[str, Any]:
        """What `predict` writes."""
        chances, labels = self.probabilities(logits), pa.array(self.answers(logits), pa.string())
        columns = {"label": labels, "confidence": chances[np.arange(len(logits)), self.decide(logits)]}
        return columns | {f"p_{label}": column for label, column in zip(self.labels, chances.T, strict=True)}

    def explained(self, logits: np.ndarray, decisions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What contributions add up to, which is each decision's log-odds, and its slope in each logit."""
        chosen = np.eye(logits.shape[1], dtype=bool)[decisions]
        others = np.where(chosen, -np.inf, logits)
        return logits[chosen] - logsumexp(others, axis=1), chosen - softmax(others, axis=1)

    def score(self, cells: Sequence[str], answers: Sequence[str]) -> Scores:
        return score(cells, answers, self.labels)
