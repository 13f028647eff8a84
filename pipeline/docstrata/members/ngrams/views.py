"""Choose the features of the n-gram model's views, and fit the views of words and phrases with SVMs."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from docstrata.members.ngrams.counting import NgramCounts, inverse_frequencies, shared_columns
from docstrata.members.ngrams.linear import Advance, Coefficients, fit_outputs
from docstrata.members.ngrams.model import feature_values
from docstrata.members.ngrams.svm import NaiveBayes, fit_scaled_svm, fit_svm
from docstrata.members.ngrams.tally import Tally
from docstrata.targets import Target

# The values of C where none is searched for.
PHRASE_C = 2.0
TFIDF_C = 1.0
MOST_WEIGHTS = 10_000_000  # features times outputs, in each view
SVM_MARGIN = 1.0


class ViewData(NamedTuple):
    """These are a view's features, and how often the documents to learn from hold them."""

    features: np.ndarray  # sorted hashes
    idf: np.ndarray | None  # None for the phrases, of which only presence counts
    counts: sparse.csr_matrix  # [documents, features]

    @classmethod
    def choose(cls, ngrams: NgramCounts, document_ids: np.ndarray, n_outputs: int, tfidf: bool) -> Self:
        """Keep as many of the n-grams that may be stored as there is room for."""
        features = ngrams.choose_features(document_ids, MOST_WEIGHTS // n_outputs)
        counts = ngrams.counts(features)
        return cls(features, inverse_frequencies(counts) if tfidf else None, counts)

    @property
    def default_c(self) -> float:
        """Return the value of C that suits most corpora."""
        return PHRASE_C if self.idf is None else TFIDF_C

    def for_fold(self, held: np.ndarray, document_ids: np.ndarray) -> "ViewData":
        """Keep the features that could be stored if the rows for which `held` is true did not exist.

        Otherwise a held-out document would meet the rare n-grams that it shares with one other document,
        which a new document never does, and its scores would flatter the stored model.
        """
        columns = shared_columns(self.counts[~held], document_ids[~held])
        idf = None if self.idf is None else self.idf[columns]
        return ViewData(self.features[columns], idf, self.counts[:, columns])

    def rows(self) -> sparse.csr_matrix:
        """Return each document as a row of unit length, as prediction will read it."""
        counts = self.counts
        documents = np.repeat(np.arange(counts.shape[0], dtype=np.int32), np.diff(counts.indptr))
        values = feature_values(Tally(documents, counts.indices, counts.data), self.idf)
        return sparse.csr_matrix((values.astype(np.float32), counts.indices, counts.indptr), counts.shape)


@dataclass(frozen=True)
class SvmLearner:
    """It fits an SVM for each output of one view."""

    view: ViewData
    truth: np.ndarray
    target: Target
    advance: Advance  # by one for each output of each fit

    def fit(self, c: float) -> Coefficients:
        """Fit on all the documents."""
        return self._fit(self.view.rows(), self.truth, c)

    def held_out_scores(self, held: np.ndarray, document_ids: np.ndarray, c: float) -> np.ndarray:
        """Score the documents for which `held` is true, after a fit on the others."""
        rows = self.view.for_fold(held, document_ids).rows()
        return self._fit(rows[~held], self.truth[~held], c).scores(rows[held])

    def _fit(self, rows: sparse.csr_matrix, truth: np.ndarray, c: float) -> Coefficients:
        # liblinear reads doubles, and the rows would otherwise be converted again for every output.
        rows = sparse.csr_matrix((rows.data.astype(float), rows.indices, rows.indptr), rows.shape)
        naive_bayes = NaiveBayes(rows)

        def fit(wanted: np.ndarray) -> tuple[np.ndarray, float]:
            if self.view.idf is not None:
                return fit_svm(rows, wanted, c)
            # The root tempers the ratios, which serves topics and many classes as well as opinion.
            scales = np.sqrt(np.abs(naive_bayes.log_ratios(wanted)))
            return fit_scaled_svm(rows, wanted, scales, c)

        return fit_outputs(self.target, truth, rows.shape[1], fit, SVM_MARGIN, self.advance)
