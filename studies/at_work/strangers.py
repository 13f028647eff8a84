"""Does a model know a text from elsewhere?"""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

import docstrata
from studies.at_work.rows import drawn, labels, texts

CORPORA = ("newsgroups", "ohsumed", "issues", "movie_rationales", "imdb", "reuters", "gnad")
TRAINING_ROWS = 1000
STRANGERS = 200
FILM_REVIEWS = {"movie_rationales", "imdb"}  # no strangers to each other


@cache
def _model(corpus: str) -> Any:
    train = drawn(corpus)[0][:TRAINING_ROWS]
    return docstrata.train(texts(train), labels(train))


def strangers() -> Iterator[dict[str, str]]:
    for corpus in CORPORA:
        others = [
            each for each in (*CORPORA, "readability") if each != corpus and {each, corpus} != FILM_REVIEWS
        ]
        unseen = {each: texts(drawn(each)[1][:STRANGERS]) for each in others}
        yield _told_apart(corpus, _model(corpus), texts(drawn(corpus)[1]), unseen)
    train, test = drawn("newsgroups")
    left_out = sorted(set(labels(train)))[1::4]
    train = [each for each in train if each.label not in left_out][:TRAINING_ROWS]
    own, others = ([each.text for each in test if (each.label in left_out) == side] for side in (False, True))
    model = docstrata.train(texts(train), labels(train))
    yield _told_apart("newsgroups, less 5 groups", model, own, {"those groups": others})


def _told_apart(name: str, model: Any, own: list[str], unseen: dict[str, list[str]]) -> dict[str, str]:
    known, others = model.familiarity(own), {each: model.familiarity(unseen[each]) for each in unseen}
    areas = {
        each: roc_auc_score([1] * len(known) + [0] * len(scores), np.r_[known, scores])
        for each, scores in others.items()
    }
    hardest = min(areas, key=areas.__getitem__)
    return {
        "Trained on": name,
        "Mean AUROC": f"{np.mean(list(areas.values())):.3f}",
        "Lowest AUROC": f"{areas[hardest]:.3f} ({hardest})",
        "Strangers flagged": f"{np.mean(np.concatenate(list(others.values())) < 0):.0%}",
        "Own texts flagged": f"{np.mean(known < 0):.1%}",
    }
