"""Test whether the words that an explanation ranks highest really carry the prediction."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from docstrata.stack.explain.explanation import Explanation
from docstrata.system.errors import UserError

DELETED_SHARE = 0.1
RANDOM_DRAWS = 3


def deletion_test(
    explanations: Sequence[Explanation], predict_proba: Callable[[list[str]], np.ndarray]
) -> dict[str, float]:
    """Measure the mean fall in the predicted class's probability when a tenth of the words are deleted.

    They leave the raw text, which is then tokenized and parsed afresh, as any other text would be.
    """
    confidences = []
    classes = []
    for explanation in explanations:
        if explanation.confidence is None:
            raise UserError("the test of faithfulness needs probabilities, and this model predicts a number")
        confidences.append(explanation.confidence)
        classes.append(list(explanation.probabilities.values()).index(explanation.confidence))

    def fall(rankings: list[np.ndarray]) -> float:
        texts = list(map(_without_first_words, explanations, rankings))
        after = predict_proba(texts)[np.arange(len(texts)), classes]
        return float(np.mean(confidences) - after.mean())

    top_fall = fall([_by_contribution(explanation) for explanation in explanations])
    random = np.random.default_rng(0)
    random_falls = []
    for _ in range(RANDOM_DRAWS):
        random_falls.append(
            fall([random.permutation(len(explanation.words)) for explanation in explanations])
        )
    return {"documents": len(explanations), "top_fall": top_fall, "random_fall": float(np.mean(random_falls))}


def _by_contribution(explanation: Explanation) -> np.ndarray:
    return np.argsort([-word.contribution for word in explanation.words], kind="stable")


def _without_first_words(explanation: Explanation, ranking: np.ndarray) -> str:
    """Delete the words that come first in the ranking, and leave a space for each."""
    words = explanation.words
    kept = []
    position = 0
    for index in sorted(ranking[: math.ceil(DELETED_SHARE * len(words))]):
        kept.append(explanation.text[position : words[index].start])
        position = words[index].end
    kept.append(explanation.text[position:])
    return " ".join(kept)
