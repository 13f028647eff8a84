"""Do the words that an explanation ranks highest really carry the prediction?"""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from docstrata.stack.explain.explanation import Explanation, Word
from docstrata.system.errors import UserError

DELETED_SHARE = 0.1
RANDOM_DRAWS = 3


def deletion_test(
    explanations: Sequence[Explanation], predict_proba: Callable[[list[str]], np.ndarray]
) -> dict[str, float]:
    """The mean fall in the predicted class's probability when a tenth of the words leave the raw text.

    The shortened text is tokenized and parsed afresh, as any other text would be.
    """
    random = np.random.default_rng(0)
    if None in (confidences := [each.confidence for each in explanations]):
        raise UserError("the test of faithfulness needs probabilities, and this model predicts a number")
    classes = [list(each.probabilities.values()).index(each.confidence or 0) for each in explanations]
    before = np.array(confidences).mean()

    def fall(rank: Callable[[list[Word]], Iterable[int]]) -> float:
        texts = []
        for each in explanations:
            words = each.words
            chosen = list(rank(words))[: math.ceil(DELETED_SHARE * len(words))]
            texts.append(_without(each.text, [words[index] for index in sorted(chosen)]))
        return float(before - predict_proba(texts)[np.arange(len(texts)), classes].mean())

    top = fall(lambda words: np.argsort([-word.contribution for word in words], kind="stable"))
    draws = [fall(lambda words: random.permutation(len(words))) for _ in range(RANDOM_DRAWS)]
    return {"documents": len(explanations), "top_fall": top, "random_fall": float(np.mean(draws))}


def _without(text: str, words: list[Word]) -> str:
    starts, ends = [0, *(word.end for word in words)], [*(word.start for word in words), len(text)]
    return " ".join(text[start:end] for start, end in zip(starts, ends, strict=True))
