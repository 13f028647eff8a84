"""docstrata as a scikit-learn classifier over raw texts."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from docstrata.api.training import checked_labels, train_on_texts
from docstrata.corpus.labels import label_key


class DocstrataClassifier(ClassifierMixin, BaseEstimator):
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

    def fit(self, X: Iterable[str], y: Iterable[Any], groups: Iterable[Any] | None = None) -> Self:
        seed = self.random_state
        chosen = {
            "model.name": self.model,
            "model.hidden": self.hidden,
            "train.lr": self.lr,
            "train.epochs": self.epochs,
            "tokenize.language": self.language,
            "train.seed": seed.randint(2**30) if isinstance(seed, np.random.RandomState) else seed,
            # fastText repeats itself only on one thread.
            "embed.threads": None if seed is None else 1,
        }
        labels = checked_labels(y)
        self.classes_ = np.unique([label for label in labels if label is not None])
        self.classifier_ = train_on_texts(X, labels, chosen | dict(self.settings or {}), groups)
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
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags
