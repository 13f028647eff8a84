"""Measure how far confidence is from accuracy."""

from dataclasses import dataclass

import numpy as np

BINS = 10


@dataclass(frozen=True)
class Reliability:
    """Each array has an entry for every bin of confidence that holds a document."""

    confidence: np.ndarray
    accuracy: np.ndarray
    documents: np.ndarray

    @classmethod
    def of(cls, confidence: np.ndarray, correct: np.ndarray) -> "Reliability":
        """Sort the answers into equal bins of confidence, and average each bin."""
        bins = (confidence * BINS).astype(int).clip(max=BINS - 1)
        _, used_bins, counts = np.unique(bins, return_inverse=True, return_counts=True)
        return cls(
            confidence=np.bincount(used_bins, confidence) / counts,
            accuracy=np.bincount(used_bins, correct) / counts,
            documents=counts,
        )

    @property
    def expected_error(self) -> float:
        """This is the gap between confidence and accuracy, averaged over the documents."""
        return float(np.average(np.abs(self.accuracy - self.confidence), weights=self.documents))
