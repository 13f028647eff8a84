"""docstrata, as a user calls it."""

from typing import Any

import docstrata
import docstrata.api.training  # `train` would import this, and torch with it, on its first call
from studies.suite.systems import INTERVALS, WHOLE, Predict


def fit(texts: list[str], labels: list[Any], seed: int, **settings: Any) -> Predict:
    """The seed is left at its default, like every setting that is not declared."""
    classifier: Any = docstrata.train(texts, labels, settings=settings)

    def predict(unseen: list[str]) -> dict[str, list[Any]]:
        answers = classifier.predict_by_member(unseen)
        if isinstance(labels[0], float):
            answers[INTERVALS] = classifier.model.target.bounds(answers[WHOLE]).T.tolist()
        return answers

    return predict
