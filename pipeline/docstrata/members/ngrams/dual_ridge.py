"""Ridge regression through the products of pairs of documents, which all labels and folds then share."""

import numpy as np
from scipy import linalg, sparse

# A column that this share of the documents holds is quicker to multiply as a dense one.
DENSE_SHARE, DENSE_COLUMNS = 0.03, 2000


class DualRidge:
    def __init__(self, rows: sparse.csr_matrix) -> None:
        self.rows, columns = rows, rows.tocsc()
        is_dense = columns.getnnz(0) > DENSE_SHARE * rows.shape[0]
        rare, common = columns[:, ~is_dense], columns[:, is_dense]
        self.products = (rare @ rare.T).toarray() + 1  # the 1 is a constant feature, for the biases
        for start in range(0, common.shape[1], DENSE_COLUMNS):
            block = common[:, start : start + DENSE_COLUMNS].toarray()
            self.products += block @ block.T

    def fit(self, regressands: np.ndarray, penalty: float) -> tuple[np.ndarray, np.ndarray]:
        """Weights, [features, labels], and biases."""
        duals = self._duals(np.ones(len(regressands), bool), regressands, penalty)
        return (self.rows.T @ duals).astype(np.float32), duals.sum(0)

    def held_out_scores(self, held: np.ndarray, regressands: np.ndarray, penalty: float) -> np.ndarray:
        """Of the documents for which `held` is true, from a fit on the others."""
        return self.products[np.ix_(held, ~held)] @ self._duals(~held, regressands, penalty)

    def _duals(self, fitted: np.ndarray, regressands: np.ndarray, penalty: float) -> np.ndarray:
        system = self.products[np.ix_(fitted, fitted)].astype(float)
        system[np.diag_indices_from(system)] += penalty
        return linalg.cho_solve(linalg.cho_factor(system.T, overwrite_a=True), regressands[fitted])
