"""NB-SVM (Wang and Manning, 2012), one class against the rest.

Departs from the paper: C is chosen on validation data in place of interpolating the weights.
"""

import logging
import warnings

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from docstrata.baselines.ngrams import Ngrams
from docstrata.config.sections import BaselineSettings
from docstrata.config.workspace import Workspace
from docstrata.corpus.parts import Parts
from docstrata.inputs.blocks import training_blocks, update_mean
from docstrata.system.schemas import VALIDATION
from docstrata.system.storage import read_selected

C_GRID = (0.0003, 0.001, 0.003, 0.01, 0.1)
MOST_WEIGHTS = 100_000_000  # features times labels

log = logging.getLogger(__name__)


class NbSvm:
    def __init__(self, features: sparse.csr_matrix, labels: np.ndarray, c: float) -> None:
        self.classes = np.unique(labels)
        targets = [labels == each for each in (self.classes[1:] if len(self.classes) == 2 else self.classes)]
        fits = (fit_scaled_svm(features, each, count_ratios(features, each), c) for each in targets)
        weights, biases = zip(*fits, strict=True)
        self.weights, self.biases = np.stack(weights, 1), np.array(biases)

    def absorb(self, other: "NbSvm", n_fits: int) -> None:
        """Move to the mean of `n_fits` fits on the same features and classes. `other` is the last."""
        update_mean(self.weights, other.weights, n_fits)
        update_mean(self.biases, other.biases, n_fits)

    def predict(self, features: sparse.csr_matrix) -> np.ndarray:
        scores = features.astype(np.float32) @ self.weights + self.biases
        return self.classes[(scores[:, 0] > 0).astype(int) if len(self.classes) == 2 else scores.argmax(1)]


def fit_nbsvm(work: Workspace, parts: Parts, settings: BaselineSettings) -> tuple[np.ndarray, NbSvm, float]:
    """Its features, the model and C.

    On several blocks, the first chooses the features and C, and the blocks' weights are averaged.
    """
    blocks = training_blocks(work, parts)
    tokens, labels = next(blocks)
    seen = Ngrams(tokens, settings.ngrams)
    features = seen.commonest(1, MOST_WEIGHTS // len(parts.classes()))
    train = seen.matrix(features)
    del tokens, seen

    def predict(model: NbSvm, shards: list[sparse.csr_matrix]) -> np.ndarray:
        return np.concatenate(list(map(model.predict, shards)))

    shards = read_selected(work.table("tokens"), parts.rows(VALIDATION), ["words"])
    validation = [Ngrams([shard], settings.ngrams).matrix(features).astype(bool) for shard in shards]
    truth = parts.class_indices(VALIDATION)
    models = ((c, NbSvm(train, labels, c)) for c in (C_GRID if settings.c == "auto" else [settings.c]))
    scored = ((np.mean(predict(model, validation) == truth), c, model) for c, model in models)
    accuracy, c, model = max(scored, key=lambda each: each[0])
    log.info("NB-SVM: C = %g, validation accuracy %.1f%%", c, 100 * accuracy)
    del train, validation

    for n_fits, (tokens, labels) in enumerate(blocks, 2):
        model.absorb(NbSvm(Ngrams(tokens, settings.ngrams).matrix(features), labels, c), n_fits)
    return features, model, c


def count_ratios(present: sparse.csr_matrix, positive: np.ndarray) -> np.ndarray:
    """[features]: naive Bayes's log-ratios, with one added to each count."""
    inside, outside = 1 + present.T @ positive.astype(float), 1 + present.T @ (~positive).astype(float)
    return np.log(inside / inside.sum()) - np.log(outside / outside.sum())


def fit_scaled_svm(
    features: sparse.csr_matrix, positive: np.ndarray, scales: np.ndarray, c: float
) -> tuple[np.ndarray, float]:
    """Fitted on scaled columns. The weights and bias that it returns apply to the unscaled ones."""
    values = features.data * scales[features.indices]
    scaled = sparse.csr_matrix((values, features.indices, features.indptr), features.shape)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # validation judges the fit
        svm = LinearSVC(C=c, dual=True, tol=0.01, max_iter=200, random_state=0).fit(scaled, positive)
    return (svm.coef_[0] * scales).astype(np.float32), float(svm.intercept_[0])
