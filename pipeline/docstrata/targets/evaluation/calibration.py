"""How far confidence is from accuracy."""

from dataclasses import dataclass

import numpy as np

BINS = 10


@dataclass(frozen=True)
class Reliability:
    """Per bin of confidence that holds a document."""

    confidence: np.ndarray
    accuracy: np.ndarray
    documents: np.ndarray

    @classmethod
    def of(cls, confidence: np.ndarray, correct: np.ndarray) -> "Reliability":
        _, bins, counts = np.unique((confidence * BINS).astype(int).clip(max=BINS - 1), False, True, True)
        return cls(np.bincount(bins, confidence) / counts, np.bincount(bins, correct) / counts, counts)

    @property
    def expected_error(self) -> float:
        return float(np.average(np.abs(self.accuracy - self.confidence), weights=self.documents))
