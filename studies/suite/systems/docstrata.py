"""docstrata, as a user calls it."""

from typing import Any

import docstrata
import docstrata.api.training  # `train` would import this, and torch with it, on its first call
from studies.suite.systems import INTERVALS, UNCASCADED, WHOLE, Predict


class Predictor:
    def __init__(self, classifier: Any) -> None:
        self.classifier = classifier

    def __call__(self, unseen: list[str]) -> dict[str, list[Any]]:
        answers = {WHOLE: self.classifier.predict(unseen)}
        if isinstance(answers[WHOLE][0], float):
            answers[INTERVALS] = self.classifier.model.target.bounds(answers[WHOLE]).T.tolist()
        return answers

    def untimed(self, unseen: list[str]) -> dict[str, list[Any]]:
        answers = docstrata.Classifier(self.classifier.model.without_cascade()).predict_by_member(unseen)
        answers[UNCASCADED] = answers.pop("stack")
        return answers


def fit(texts: list[str], labels: list[Any], seed: int, **settings: Any) -> Predict:
    """The seed is left at its default, like every setting that is not declared."""
    return Predictor(docstrata.train(texts, labels, settings=settings))
