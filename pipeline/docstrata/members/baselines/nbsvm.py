"""NB-SVM (Wang and Manning, 2012), one class against the rest.

Departs from the paper: C is chosen on validation data in place of interpolating the weights.
"""

import logging

import numpy as np
from scipy import sparse

from docstrata.config.sections import BaselineSettings
from docstrata.config.workspace import Workspace
from docstrata.corpus.parts import Parts
from docstrata.members.baselines.linear import ABSENT_CLASS_GAP
from docstrata.members.inputs.blocks import training_blocks, update_mean
from docstrata.members.ngrams.svm import Terms, fit_output, fit_outputs
from docstrata.members.ngrams.words import Ngrams
from docstrata.system.schemas import VALIDATION
from docstrata.system.storage import read_selected
from docstrata.targets import OneLabel, Target, target_of

C_GRID = (0.0003, 0.001, 0.003, 0.01, 0.1)
MOST_WEIGHTS = 100_000_000  # features times labels

log = logging.getLogger(__name__)


class NbSvm:
    def __init__(
        self, features: sparse.csr_matrix, labels: np.ndarray, c: float, target: Target | None = None
    ) -> None:
        def fit(wanted: np.ndarray) -> Terms:
            return fit_scaled_svm(features, wanted, count_ratios(features, wanted), c)

        self.classes = np.arange(len(target.labels)) if target else np.unique(labels)
        truth = labels if target else np.searchsorted(self.classes, labels)
        own = target or OneLabel.numbered(len(self.classes))
        self.weights, self.biases = fit_outputs(own, truth, features.shape[1], fit, ABSENT_CLASS_GAP)
        if target is None and len(self.classes) == 2:  # one column serves both
            self.weights, self.biases = self.weights[:, 1:], self.biases[1:]

    def absorb(self, other: "NbSvm", n_fits: int) -> None:
        """Move to the mean of `n_fits` fits on the same features and classes. `other` is the last."""
        update_mean(self.weights, other.weights, n_fits)
        update_mean(self.biases, other.biases, n_fits)

    def scores(self, features: sparse.csr_matrix) -> np.ndarray:
        return features.astype(np.float32) @ self.weights + self.biases

    def predict(self, features: sparse.csr_matrix) -> np.ndarray:
        scores = self.scores(features)
        return self.classes[scores.argmax(1) if scores.shape[1] > 1 else (scores[:, 0] > 0).astype(int)]


def fit_nbsvm(work: Workspace, parts: Parts, settings: BaselineSettings) -> tuple[np.ndarray, NbSvm, float]:
    """Its features, the model and C.

    On several blocks, the first chooses the features and C, and the blocks' weights are averaged.
    """
    blocks, target = training_blocks(work, parts), target_of(parts)
    tokens, labels = next(blocks)
    seen = Ngrams(tokens, settings.ngrams)
    features = seen.commonest(1, MOST_WEIGHTS // len(target.labels))
    train = seen.matrix(features)
    del tokens, seen

    def validate(model: NbSvm, shards: list[sparse.csr_matrix]) -> float:
        return target.validate(np.concatenate(list(map(model.scores, shards))), truth).accuracy

    shards = read_selected(work.table("tokens"), parts.rows(VALIDATION), ["words"])
    validation = [Ngrams([shard], settings.ngrams).matrix(features).astype(bool) for shard in shards]
    truth = target.truth(parts, VALIDATION)
    models = (
        (c, NbSvm(train, labels, c, target)) for c in (C_GRID if settings.c == "auto" else [settings.c])
    )
    scored = ((validate(model, validation), c, model) for c, model in models)
    accuracy, c, model = max(scored, key=lambda each: each[0])
    log.info("NB-SVM: C = %g, validation %s %s", c, target.metric.title, target.metric.show(accuracy))
    del train, validation

    for n_fits, (tokens, labels) in enumerate(blocks, 2):
        model.absorb(NbSvm(Ngrams(tokens, settings.ngrams).matrix(features), labels, c, target), n_fits)
    return features, model, c


def count_ratios(present: sparse.csr_matrix, positive: np.ndarray) -> np.ndarray:
    """[features]: naive Bayes's log-ratios, with one added to each count. A number is positive above 0."""
    positive = positive > 0
    inside, outside = 1 + present.T @ positive.astype(float), 1 + present.T @ (~positive).astype(float)
    return np.log(inside / inside.sum()) - np.log(outside / outside.sum())


def fit_scaled_svm(
    features: sparse.csr_matrix, positive: np.ndarray, scales: np.ndarray, c: float
) -> tuple[np.ndarray, float]:
    """Fitted on scaled columns. The weights and bias that it returns apply to the unscaled ones."""
    values = features.data * scales[features.indices]
    scaled = sparse.csr_matrix((values, features.indices, features.indptr), features.shape)
    weights, bias = fit_output(scaled, positive, C=c, tol=0.01, max_iter=200, random_state=0)
    return (weights * scales).astype(np.float32), bias
