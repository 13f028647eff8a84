"""docstrata, as a user calls it."""

from typing import Any

import docstrata
import docstrata.api.training  # `train` would import this, and torch with it, on its first call
from studies.suite.systems import INTERVALS, UNCASCADED, WHOLE, Predict


class Predictor:
    """It gives the model's answers, with an interval for each that is a number."""

    def __init__(self, classifier: Any) -> None:
        self.classifier = classifier

    def __call__(self, unseen: list[str]) -> dict[str, list[Any]]:
        answers = {WHOLE: self.classifier.predict(unseen)}
        if isinstance(answers[WHOLE][0], float):
            answers[INTERVALS] = self.classifier.model.target.bounds(answers[WHOLE]).T.tolist()
        return answers

    def untimed(self, unseen: list[str]) -> dict[str, list[Any]]:
        """Return the answers of each member, and of the stack without its cascade."""
        answers = docstrata.Classifier(self.classifier.model.without_cascade()).predict_by_member(unseen)
        answers[UNCASCADED] = answers.pop("stack")
        return answers


def fit(texts: list[str], labels: list[Any], seed: int, **settings: Any) -> Predict:
    """Train with the declared settings. The seed is left at its default, like all the others."""
    return Predictor(docstrata.train(texts, labels, settings=settings))
