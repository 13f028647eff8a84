"""What every target does.

A *cell* is what a document is labelled with, or what a model answers, as one string in the target's own
spelling. The *truth* is the cells as an array. Scores and logits are [documents, outputs].
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
import pyarrow as pa

from docstrata.config.sections import TrainSettings
from docstrata.corpus.labels import LabelColumn, sort_labels
from docstrata.corpus.parts import Parts
from docstrata.system.errors import UserError
from docstrata.system.schemas import TRAIN, VALIDATION
from docstrata.targets.evaluation.metrics import Metric
from docstrata.targets.evaluation.promise import Claims
from docstrata.targets.evaluation.scores import BaseScores
from docstrata.targets.mixture import Mixture

if TYPE_CHECKING:
    from torch import Tensor

LABEL_TYPES: dict[str, Callable[[str], Any]] = {"str": str, "int": int, "float": float, "bool": "True".__eq__}


class Validation(NamedTuple):
    accuracy: float  # or whichever the target's `metric` is
    loss: float


@dataclass(frozen=True)
class Target(ABC):
    """A subclass's further fields are stored with the model."""

    labels: Sequence[str] = ()  # the outputs' names
    metric: ClassVar[Metric]  # for validation; higher is better
    test_metric: ClassVar[Metric]
    has_probabilities: ClassVar[bool] = True
    encoder_layers: ClassVar[int] = 1  # 2: the head reads the middle layer as well as the last

    # Reading a table.

    @classmethod
    @abstractmethod
    def read_column(cls, spellings: Counter[str]) -> LabelColumn:
        """From the number of documents that have each spelling of a cell."""

    @abstractmethod
    def cells(self, spellings: Sequence[str | None]) -> list[str | None]:
        """Of another file, in this model's spelling. None where a document is unlabelled."""

    @classmethod
    @abstractmethod
    def names(cls, cells: Iterable[str]) -> list[str]:
        """Of the outputs that a model of these cells has."""

    @classmethod
    @abstractmethod
    def strata(cls, cells: Sequence[str]) -> Sequence[str]:
        """A class for each document, such that a fair sample holds its share of each."""

    @classmethod
    def strata_or_none(cls, cells: Sequence[str | None]) -> list[str | None]:
        strata = iter(cls.strata(list(filter(None, cells))))
        return [next(strata) if cell else None for cell in cells]

    @classmethod
    def numbered_strata(cls, cells: Sequence[str]) -> tuple[np.ndarray, list[str]]:
        strata = cls.strata(cells)
        index = {name: number for number, name in enumerate(sort_labels(set(strata)))}
        return np.array([index[name] for name in strata], np.int64), list(index)

    # Training.

    @classmethod
    def of(cls, parts: Parts) -> Self:
        return cls(cls.names(parts.labels(TRAIN, VALIDATION)))

    def require(self, settings: TrainSettings) -> None:
        for key, is_set in (
            ("ordinal", settings.ordinal),
            ("class_weights", settings.class_weights != "none"),
        ):
            if is_set:
                raise UserError(f"train.{key} needs one label for each document; leave it at its default")

    @abstractmethod
    def truth(self, parts: Parts, *names: str) -> np.ndarray:
        """Of the documents in those parts. An unlabelled one gets any valid value."""

    @abstractmethod
    def outputs(self, truth: np.ndarray) -> Iterator[np.ndarray]:
        """For a linear model of each output, [documents]: booleans to tell apart, or numbers around 0."""

    @abstractmethod
    def regressands(self, truth: np.ndarray) -> np.ndarray:
        """[documents, outputs]: what a ridge head is fitted to."""

    @abstractmethod
    def constant_logits(self, truth: np.ndarray) -> np.ndarray:
        """[outputs]: the best for a model that reads nothing."""

    @abstractmethod
    def losses(self, logits: "Tensor", truth: "Tensor", settings: TrainSettings) -> "Tensor":
        """[documents]"""

    @abstractmethod
    def errors(self, logits: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """[documents], from 0 to 1."""

    @abstractmethod
    def pseudo_labels(self, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Guesses at the truth, and their weights."""

    def balancing_weights(self, truth: np.ndarray, train: np.ndarray) -> np.ndarray:
        raise NotImplementedError  # `require` refuses class weights

    def balanced(self, mixture: Mixture, truth: np.ndarray) -> Mixture:
        raise NotImplementedError

    # On held-out documents.

    @abstractmethod
    def calibrate(
        self, scores: Sequence[np.ndarray], truth: np.ndarray, prior: Sequence[float], anchored: bool = False
    ) -> Mixture:
        """How members' scores add up to calibrated logits. `prior` gives the weights to expect.

        With `anchored`, the first scores are logits that other documents have calibrated already.
        """

    @abstractmethod
    def held_out_losses(self, logits: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """[documents]"""

    @abstractmethod
    def validate(self, logits: np.ndarray, truth: np.ndarray) -> Validation: ...

    def validate_calibrated(self, scores: np.ndarray, truth: np.ndarray) -> Validation:
        """So that scores do not lose merely for being too sure or too shy."""
        return self.validate(self.calibrate([scores], truth, [1]).logits(scores), truth)

    def settled(self, logits: np.ndarray, truth: np.ndarray) -> Self:
        """With whatever its decisions need to know of a model's held-out errors."""
        return self

    def with_rare_thresholds(self, logits: np.ndarray, truth: np.ndarray) -> Self:
        """Return the target with a threshold for each label that it would otherwise hardly ever give."""
        return self

    @property
    def state(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "labels"}

    # Predicting.

    @abstractmethod
    def probabilities(self, logits: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def answers(self, logits: np.ndarray) -> list[str]:
        """As cells."""

    @abstractmethod
    def typed(self, answers: Sequence[str], label_type: str) -> list[Any]:
        """Cells, as the labels were given through Python."""

    def typed_labels(self, label_type: str) -> list[Any]:
        return list(map(LABEL_TYPES[label_type], self.labels))

    @abstractmethod
    def columns(self, logits: np.ndarray) -> dict[str, Any]:
        """What `predict` writes. The answer comes first."""

    @abstractmethod
    def answered(self, predictions: pa.Table) -> list[str]:
        """The cells that a table of those columns holds."""

    # Knowing when it may be wrong.

    @abstractmethod
    def certainty(self, predictions: pa.Table) -> np.ndarray:
        """[documents], from 0 to 1: the probability of the least likely part of each answer."""

    @abstractmethod
    def claims(self, predictions: pa.Table, cells: Sequence[str]) -> Claims: ...

    def doubts(self, predictions: pa.Table, cells: Sequence[str]) -> np.ndarray:
        """[documents]: how likely each cell is to be wrong, on any scale; 0 if the model agrees."""
        return self.mistakes(predictions, cells)

    # Answering early. A target without these has no cascade.

    def leads(self, logits: np.ndarray) -> np.ndarray | None:
        """[documents]: how far a logit would have to move for the answer to change."""
        return None

    def regrets(self, logits: np.ndarray, rough: np.ndarray) -> np.ndarray:
        """[documents]: the fall in the `metric` that `logits` expect, if the answer of `rough` is given."""
        raise NotImplementedError

    # Explaining.

    @abstractmethod
    def worth_explaining(self, logits: np.ndarray) -> list[list[int]]:
        """For each document, one output or more."""

    @abstractmethod
    def explained(self, logits: np.ndarray, decisions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For an output of each document: what contributions add up to, and its slope in each logit."""

    @abstractmethod
    def verdicts(self, logits: np.ndarray, decisions: np.ndarray) -> list[dict[str, Any]]:
        """The fields of each explanation that say what was predicted."""

    def true_fields(self, cell: str) -> dict[str, Any]:
        """Those that say what is true."""
        return {"true_label": cell}

    # Scoring.

    @abstractmethod
    def score(self, cells: Sequence[str], answers: Sequence[str]) -> BaseScores: ...

    @abstractmethod
    def document_scores(self, cells: Sequence[str], answers: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Scores and weights, whose weighted mean is the `test_metric`."""

    @abstractmethod
    def mistakes(self, predictions: pa.Table, cells: Sequence[str]) -> np.ndarray:
        """[documents]: how grave each one's mistake is, or 0 if it has none."""

    @abstractmethod
    def constant_answer(self, cells: Sequence[str]) -> str:
        """The best for these documents, from a model that reads nothing."""

    def calibration_figures(self, predictions: pa.Table, cells: Sequence[str]) -> dict[str, float]:
        return {}
