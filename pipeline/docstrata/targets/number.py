"""Each document has a number."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa

from docstrata.config.sections import TrainSettings
from docstrata.corpus.labels import LabelColumn
from docstrata.corpus.parts import Parts
from docstrata.corpus.tables.numbers import parse_numbers
from docstrata.system.errors import UserError
from docstrata.system.schemas import TRAIN, VALIDATION
from docstrata.targets.base import Target, Validation
from docstrata.targets.evaluation.metrics import MAE, PEARSON, show_number
from docstrata.targets.evaluation.number_scores import COVERAGE, NumberScores, pearson, score_numbers
from docstrata.targets.evaluation.promise import Outcomes
from docstrata.targets.mixture import Mixture, fit_separate_outputs
from docstrata.targets.number_cells import read_numbers

if TYPE_CHECKING:
    from torch import Tensor

STRATA = 5
PSEUDO_LABEL_WEIGHT = 0.5
_NO_PRECISION = "a precision is for labels, and this model predicts a number; use its low and high"


@dataclass(frozen=True)
class Number(Target):
    """There is one output. It and the truth, [documents], count standard deviations from the mean."""

    centre: float = 0.0
    scale: float = 1.0
    limits: Sequence[float] = (-np.inf, np.inf)  # of the training values, which no prediction passes
    margins: Sequence[float] | None = None  # from a prediction to the ends of its interval
    metric = PEARSON
    test_metric = MAE
    has_probabilities = False
    encoder_layers = 2  # a score often rates the writing, of which the last layer keeps little

    @classmethod
    def read_column(cls, spellings: Counter[str]) -> LabelColumn:
        return read_numbers(spellings)

    def cells(self, spellings: Sequence[str | None]) -> list[str | None]:
        written = {spelling for spelling in spellings if spelling}
        # A trained model's mean settles whether a spelling such as 1,200 has a decimal comma.
        typical = self.centre if self.margins else None
        values = parse_numbers(written, typical).values
        return [repr(values[spelling]) if spelling in values else None for spelling in spellings]

    @classmethod
    def names(cls, cells: Iterable[str]) -> list[str]:
        return ["value"]

    @classmethod
    def strata(cls, cells: Sequence[str]) -> Sequence[str]:
        """The strata are fifths. Where most values tie at the least, the next value opens a stratum too."""
        values = _values(cells)
        edges = np.unique(np.quantile(values, np.arange(STRATA) / STRATA, method="lower"))
        if len(edges) == 1:
            edges = np.unique(values)[:2]
        names = [f"{number}: from {show_number(edge)}" for number, edge in enumerate(edges, 1)]
        return [names[index] for index in np.searchsorted(edges, values, "right") - 1]

    @classmethod
    def of(cls, parts: Parts) -> Self:
        values = _values(parts.labels(TRAIN, VALIDATION))
        return cls(
            cls.names([]),
            centre=float(values.mean()),
            scale=float(values.std()) or 1,
            limits=[float(values.min()), float(values.max())],
        )

    def truth(self, parts: Parts, *names: str) -> np.ndarray:
        standardised = (_values(parts.labels(*names)) - self.centre) / self.scale
        return np.nan_to_num(standardised).astype(np.float32)

    def outputs(self, truth: np.ndarray) -> Iterator[np.ndarray]:
        return iter([truth])

    def regressands(self, truth: np.ndarray) -> np.ndarray:
        return truth[:, None]

    def constant_logits(self, truth: np.ndarray) -> np.ndarray:
        return np.median(truth, keepdims=True).astype(float)

    def losses(self, logits: "Tensor", truth: "Tensor", settings: TrainSettings) -> "Tensor":
        return (logits[:, 0] - truth).square() / 2

    def errors(self, logits: np.ndarray, truth: np.ndarray) -> np.ndarray:
        return -np.expm1(-self.held_out_losses(logits, truth))

    def pseudo_labels(self, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return logits[:, 0], np.full(len(logits), PSEUDO_LABEL_WEIGHT)

    def calibrate(
        self, scores: Sequence[np.ndarray], truth: np.ndarray, prior: Sequence[float], anchored: bool = False
    ) -> Mixture:
        def loss(logits: np.ndarray) -> tuple[float, np.ndarray]:
            """Take the errors to be normal, with the variance that fits them best."""
            errors = logits - truth[:, None]
            variance = np.square(errors).mean() + 1e-4
            return len(truth) * np.log(variance) / 2, errors / variance

        return fit_separate_outputs(
            scores, loss, prior, anchored, bias_deviation=1.0, patterns=np.empty((0, 1))
        )

    def held_out_losses(self, logits: np.ndarray, truth: np.ndarray) -> np.ndarray:
        return np.square(logits[:, 0].astype(float) - truth) / 2

    def validate(self, logits: np.ndarray, truth: np.ndarray) -> Validation:
        return Validation(pearson(logits[:, 0], truth), float(self.held_out_losses(logits, truth).mean()))

    def with_decision_rule(self, logits: np.ndarray, truth: np.ndarray) -> Self:
        errors = self.centre + self.scale * truth.astype(float) - self.decide(logits)
        # By this rule a further error falls between two quantiles as often as they say, whatever the count.
        levels = [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2]
        below, above = np.quantile(errors, levels, method="weibull").tolist()
        return replace(self, margins=[min(below, 0), max(above, 0)])

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        raise UserError("this model predicts a number, which has no probabilities; its table has an interval")

    def decide(self, logits: np.ndarray) -> np.ndarray:
        """Return the predicted values, in the labels' own units and within their range."""
        values = self.centre + self.scale * logits[:, 0].astype(float)
        return np.clip(values, self.limits[0], self.limits[1])

    def answers(self, logits: np.ndarray) -> list[str]:
        return list(map(repr, self.decide(logits).tolist()))

    def typed(self, answers: Sequence[str], label_type: str) -> list[Any]:
        return list(map(float, answers))

    def typed_labels(self, label_type: str) -> list[Any]:
        return []

    def columns(self, logits: np.ndarray) -> dict[str, Any]:
        values = self.decide(logits)
        low, high = self.bounds(values)
        return {"value": values, "low": low, "high": high}

    def answered(self, predictions: pa.Table) -> list[str]:
        return list(map(repr, predictions["value"].to_pylist()))

    def certainty(self, predictions: pa.Table) -> np.ndarray:
        raise UserError(_NO_PRECISION)

    def outcomes(self, predictions: pa.Table, cells: Sequence[str]) -> Outcomes:
        raise UserError(_NO_PRECISION)

    def worth_explaining(self, logits: np.ndarray) -> list[list[int]]:
        return [[0] for _ in logits]

    def explained(self, logits: np.ndarray, decisions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Contributions add up to the value itself."""
        return self.decide(logits), np.full(logits.shape, self.scale)

    def predicted_fields(self, logits: np.ndarray, decisions: np.ndarray) -> list[dict[str, Any]]:
        rows = pa.table(self.columns(logits)).to_pylist()
        return [row | {"label": row["value"], "confidence": None, "probabilities": {}} for row in rows]

    def true_fields(self, cell: str) -> dict[str, Any]:
        return {"true_value": float(cell)}

    def score(self, cells: Sequence[str], answers: Sequence[str]) -> NumberScores:
        values = _values(answers)
        bounds = None if self.margins is None else self.bounds(values)
        return score_numbers(_values(cells), values, bounds)

    def document_scores(self, cells: Sequence[str], answers: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        return np.abs(_values(cells) - _values(answers)), np.ones(len(cells))

    def mistakes(self, predictions: pa.Table, cells: Sequence[str]) -> np.ndarray:
        """A mistake is as grave as the true value is far outside the interval."""
        truth = _values(cells)
        nearest_inside = truth.clip(predictions["low"].to_numpy(), predictions["high"].to_numpy())
        return np.abs(truth - nearest_inside)

    def constant_answer(self, cells: Sequence[str]) -> str:
        return repr(float(np.median(_values(cells))))

    def bounds(self, values: np.ndarray) -> np.ndarray:
        """Return the ends of these predictions' intervals, [2, documents]."""
        return np.clip(np.add.outer(self.margins or [0, 0], values), self.limits[0], self.limits[1])


def _values(cells: Sequence[str | None]) -> np.ndarray:
    return np.array([float(cell or "nan") for cell in cells])
