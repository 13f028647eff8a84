"""NB-SVM (Wang and Manning, 2012), one class against the rest.

It departs from the paper in two ways. C is chosen on validation data in place of interpolating the weights,
and its n-grams are only those that `text.privacy` lets a model store.
"""

import logging
from collections.abc import Iterable, Iterator
from itertools import starmap
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from docstrata.config.sections import BaselineSettings
from docstrata.members.baselines.features import WordNgrams
from docstrata.members.baselines.linear import ABSENT_CLASS_GAP
from docstrata.members.inputs.blocks import Block
from docstrata.members.ngrams.counting import NgramCounts
from docstrata.members.ngrams.linear import Advance, Coefficients, average_in, fit_outputs
from docstrata.members.ngrams.svm import NaiveBayes, fit_scaled_svm
from docstrata.system.console import progress
from docstrata.targets import Target
from docstrata.text.privacy import NearCopies

C_GRID = (0.0003, 0.001, 0.003, 0.01, 0.1)
MOST_WEIGHTS = 100_000_000  # features times outputs

log = logging.getLogger(__name__)


class NbSvm(NamedTuple):
    """A fitted NB-SVM reads which of its n-grams a document holds."""

    features: WordNgrams
    coefficients: Coefficients
    c: float

    def scores(self, tokens: pa.Table) -> np.ndarray:
        """Score each document, [documents, outputs]."""
        return self.coefficients.scores(self.features.counts([tokens]).sign())


def fit_nbsvm(
    blocks: Iterator[Block],
    validation: Iterable[pa.Table],
    validation_truth: np.ndarray,
    target: Target,
    copies: NearCopies,
    settings: BaselineSettings,
) -> NbSvm:
    """Let the first block choose the features and C, and average the weights of all the blocks."""
    tokens, truth = next(blocks)
    ngrams = NgramCounts.of_words(tokens, settings.ngrams)
    hashes = ngrams.choose_features(copies.document_ids(tokens), MOST_WEIGHTS // len(target.labels))
    features = WordNgrams(hashes, settings.ngrams, "presence")
    present = ngrams.counts(hashes).sign()
    del tokens, ngrams
    validation_rows = [features.counts([shard]).astype(bool) for shard in validation]

    with progress("NB-SVM, outputs fitted", None) as advance:
        best_score = -np.inf
        for c in C_GRID if settings.c == "auto" else [settings.c]:
            coefficients = _fit(present, truth, target, c, advance)
            scores = np.concatenate([coefficients.scores(rows) for rows in validation_rows])
            score, _ = target.validate(scores, validation_truth)
            if score > best_score or best_score == -np.inf:
                best_score = score
                best = NbSvm(features, coefficients, c)
        metric = target.metric
        log.info("NB-SVM: C = %g, validation %s %s", best.c, metric.title, metric.show(best_score))
        del present, validation_rows, coefficients

        def fit_block(tokens: list[pa.Table], truth: np.ndarray) -> list[Coefficients]:
            return [_fit(features.counts(tokens).sign(), truth, target, best.c, advance)]

        average_in([best.coefficients], starmap(fit_block, blocks))
    return best


def _fit(
    present: sparse.csr_matrix, truth: np.ndarray, target: Target, c: float, advance: Advance
) -> Coefficients:
    naive_bayes = NaiveBayes(present)

    def fit(wanted: np.ndarray) -> tuple[np.ndarray, float]:
        return fit_scaled_svm(present, wanted, naive_bayes.log_ratios(wanted), c)

    return fit_outputs(target, truth, present.shape[1], fit, ABSENT_CLASS_GAP, advance)
