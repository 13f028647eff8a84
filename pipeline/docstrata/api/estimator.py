"""docstrata as scikit-learn estimators over raw texts."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from docstrata.api.classifier import Classifier
from docstrata.api.texts import checked_texts
from docstrata.api.training import checked_labels, train_on_texts
from docstrata.corpus.labels import label_key
from docstrata.system.errors import UserError


class _Estimator(BaseEstimator):
    """None means "as the preset says". `settings` takes any key of params.yaml."""

    def __init__(
        self,
        model: str | None = None,
        *,
        hidden: int | None = None,
        lr: float | None = None,
        epochs: int | None = None,
        language: str | None = None,
        random_state: int | np.random.RandomState | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self.model = model
        self.hidden = hidden
        self.lr = lr
        self.epochs = epochs
        self.language = language
        self.random_state = random_state
        self.settings = settings

    def _train(
        self, X: Iterable[str], labels: list[Any], groups: Iterable[Any] | None, target: str
    ) -> Classifier:
        seed = self.random_state
        chosen = {
            "data.target": target,
            "model.name": self.model,
            "model.hidden": self.hidden,
            "train.lr": self.lr,
            "train.epochs": self.epochs,
            "tokenize.language": self.language,
            "train.seed": seed.randint(2**30) if isinstance(seed, np.random.RandomState) else seed,
            # fastText repeats itself only on one thread.
            "embed.threads": None if seed is None else 1,
        }
        return train_on_texts(X, labels, chosen | dict(self.settings or {}), groups)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags


class DocstrataClassifier(ClassifierMixin, _Estimator):
    """For one label. None means "as the preset says", and `settings` takes any key of params.yaml."""

    def fit(self, X: Iterable[str], y: Iterable[Any], groups: Iterable[Any] | None = None) -> Self:
        labels = checked_labels(y)
        if any(isinstance(label, list) for label in labels):
            raise UserError("labels must be one for each text; DocstrataMultiLabelClassifier takes several")
        self.classes_ = np.unique([label for label in labels if label is not None])
        self.classifier_ = self._train(X, labels, groups, "label")
        return self

    def predict_proba(self, X: Iterable[str]) -> np.ndarray:
        """Columns follow `classes_`. Where several spellings are one class, the first stands for it."""
        check_is_fitted(self)
        own = self.classifier_.predict_proba(X)
        keys = [label_key(str(label)) for label in self.classes_.tolist()]
        chances = np.zeros((len(own), len(keys)))
        chances[:, [keys.index(label_key(label)) for label in self.classifier_.description.labels]] = own
        return chances

    def predict(self, X: Iterable[str]) -> np.ndarray:
        """Return a class for each text: the likeliest, or a rare one that has passed its threshold."""
        check_is_fitted(self)
        keys = [label_key(str(label)) for label in self.classes_.tolist()]
        answers = self.classifier_.predict(checked_texts(X))
        return self.classes_[[keys.index(label_key(str(answer))) for answer in answers]]


class DocstrataMultiLabelClassifier(ClassifierMixin, _Estimator):
    """For several labels. It takes a matrix of zeros and ones, or a list of labels for each text.

    Either way it predicts such a matrix, whose columns follow `classes_`.
    """

    def fit(self, X: Iterable[str], y: Any, groups: Iterable[Any] | None = None) -> Self:
        if (matrix := _indicators(y)) is None:
            labels = checked_labels(y)
            if not all(label is None or isinstance(label, list) for label in labels):
                raise UserError("y must be a matrix of zeros and ones, or a list of labels for each text")
            self.classes_ = np.unique([each for label in labels for each in label or ()])
        else:
            names = np.array(y.columns) if hasattr(y, "columns") else np.arange(matrix.shape[1])
            self.classes_, labels = names, [names[row].tolist() for row in matrix]
        self.classifier_ = self._train(X, labels, groups, "labels")
        return self

    def predict_proba(self, X: Iterable[str]) -> np.ndarray:
        check_is_fitted(self)
        return self._in_order(self.classifier_.predict_proba(X))

    def predict(self, X: Iterable[str]) -> np.ndarray:
        check_is_fitted(self)
        labels = self.classifier_.labels
        given = [[label in own for label in labels] for own in self.classifier_.predict(checked_texts(X))]
        return self._in_order(np.array(given, np.int64).reshape(-1, len(labels)))

    def score(self, X: Iterable[str], y: Any, sample_weight: Any = None) -> float:
        """The share of texts that get exactly their labels. `y` has either form that `fit` takes."""
        if (matrix := _indicators(y)) is not None:
            return super().score(X, matrix.astype(int), sample_weight)
        pairs = zip(self.predict(X), checked_labels(y), strict=True)
        return float(
            np.average(
                [set(self.classes_[row > 0].tolist()) == set(own) for row, own in pairs],
                weights=sample_weight,
            )
        )

    def _in_order(self, columns: np.ndarray) -> np.ndarray:
        """A label that no training text has gets zeros."""
        own = {label_key(label): index for index, label in enumerate(self.classifier_.description.labels)}
        order = [own.get(label_key(str(label)), -1) for label in self.classes_.tolist()]
        return np.pad(columns, ((0, 0), (0, 1)))[:, order]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = tags.target_tags.multi_output = True
        tags.classifier_tags.multi_class = tags.target_tags.single_output = False
        return tags


class DocstrataRegressor(RegressorMixin, _Estimator):
    """For a number. `regressor_.predict_table` also gives intervals."""

    def fit(self, X: Iterable[str], y: Iterable[Any], groups: Iterable[Any] | None = None) -> Self:
        self.regressor_ = self._train(X, checked_labels(y), groups, "number")
        return self

    def predict(self, X: Iterable[str]) -> np.ndarray:
        check_is_fitted(self)
        return np.array(self.regressor_.predict(checked_texts(X)), float)


def _indicators(y: Any) -> np.ndarray | None:
    """None unless it is a matrix of zeros and ones."""
    matrix = y.toarray() if sparse.issparse(y) else np.array(y, object)
    is_matrix = matrix.ndim == 2 and set(matrix.ravel().tolist()) <= {0, 1}
    return matrix.astype(bool) if is_matrix else None
