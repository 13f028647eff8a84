"""Count the features of documents with numpy alone, since prediction does without scipy."""

from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np


class Tally(NamedTuple):
    """Each array has an entry for each feature that a document holds, by document and then by feature."""

    documents: np.ndarray
    columns: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, documents: np.ndarray, columns: np.ndarray) -> Self:
        """Count the occurrences, each of which is given as its document and its feature's column."""
        keys, counts = np.unique(_keys(documents, columns), return_counts=True)
        return cls(keys >> 32, keys & 0xFFFFFFFF, counts)

    def entries(self, documents: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the index of the entry that counts each of these occurrences."""
        return np.searchsorted(_keys(self.documents, self.columns), _keys(documents, columns))

    def product(self, values: np.ndarray, weights: np.ndarray, n_documents: int) -> np.ndarray:
        """Multiply the sparse matrix of `values`, [entries], by `weights`, [features, outputs]."""
        edges = np.searchsorted(self.documents, np.arange(n_documents + 1)).tolist()
        rows = [
            values[start:end] @ weights.take(self.columns[start:end], 0) for start, end in pairwise(edges)
        ]
        return np.array(rows).reshape(n_documents, weights.shape[1])


def _keys(documents: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return documents.astype(np.int64) << 32 | columns
