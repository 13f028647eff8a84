"""Does a model keep its promises of precision, and does it know a text from elsewhere?"""

import json
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.metrics import roc_auc_score

import docstrata
from docstrata.targets.evaluation.promise import Claims, Promise
from studies.at_work.rows import drawn, labels, texts

CORPORA = ("newsgroups", "ohsumed", "issues", "movie_rationales", "imdb", "reuters", "gnad")
TRAINING_ROWS, STRANGERS, SPLITS, LEVELS = 1000, 200, 20, (0.8, 0.9, 0.95)
FILM_REVIEWS = {"movie_rationales", "imdb"}  # no strangers to each other


@cache
def _model(corpus: str) -> Any:
    train = drawn(corpus)[0][:TRAINING_ROWS]
    return docstrata.train(texts(train), labels(train))


def promises() -> Iterator[dict[str, str]]:
    for corpus in CORPORA:
        model, test = _model(corpus), drawn(corpus)[1]
        stack, target = model.model, model.model.target
        cells = target.cells([each if isinstance(each, str) else json.dumps(each) for each in labels(test)])
        tested = stack.claims(model.predict_table(texts(test)), cells)
        held_out = target.claims(pa.table(target.columns(stack.held_out.logits)), stack.held_out.cells)
        stored = Claims(*map(np.concatenate, zip(held_out, tested, strict=True)))
        for level in LEVELS:
            own = _outcome([held_out, tested], level)
            made = list(filter(None, (_outcome(_halves(stored, seed), level) for seed in range(SPLITS))))
            kept = sum(each["precision"] is None or each["precision"] >= level for each in made)
            yield {
                "Corpus": corpus,
                "Precision asked": f"{level:.0%}",
                f"Made, of {SPLITS}": str(len(made)),
                "Broken": str(len(made) - kept),
                "Mean coverage": f"{sum(each['coverage'] for each in made) / SPLITS:.0%}",
                "The model's own, on test": "{precision:.1%} at {coverage:.0%}".format(**own)
                if own
                else "refused",
            }


def _halves(claims: Claims, seed: int) -> list[Claims]:
    order = np.random.default_rng(seed).permutation(len(claims.given))
    return [Claims(*(column[half] for column in claims)) for half in np.array_split(order, 2)]


def _outcome(parts: list[Claims], level: float) -> dict[str, Any] | None:
    """On the second part, of a promise made on the first. None if it is refused."""
    promise, later = Promise.of(parts[0]), parts[1]
    return later.outcome(promise.threshold(level)) if promise.highest >= level else None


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
