"""Count the features of documents with numpy alone. Fitting uses scipy, which is slow to import."""

from typing import NamedTuple, Self

import numpy as np


class Tally(NamedTuple):
    """An entry for each feature that a document holds, ordered by document and then by feature."""

    documents: np.ndarray
    columns: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, documents: np.ndarray, columns: np.ndarray) -> Self:
        """From an entry for each occurrence."""
        keys, counts = np.unique(_keys(documents, columns), return_counts=True)
        return cls(keys >> 32, keys & 0xFFFFFFFF, counts)

    def entries(self, documents: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """[occurrences]: the entry that counts each."""
        return np.searchsorted(_keys(self.documents, self.columns), _keys(documents, columns))

    def product(self, values: np.ndarray, weights: np.ndarray, n_documents: int) -> np.ndarray:
        """[documents, outputs]: the sparse matrix of `values`, [entries], times [features, outputs]."""
        edges = np.searchsorted(self.documents, np.arange(n_documents + 1)).tolist()
        rows = [values[own] @ weights.take(self.columns[own], 0) for own in map(slice, edges, edges[1:])]
        return np.array(rows).reshape(n_documents, weights.shape[1])


def _keys(documents: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return documents.astype(np.int64) << 32 | columns
