"""Does `review` find planted mistakes, and does `suggest` beat a random choice of rows to label?"""

from collections.abc import Callable, Iterator
from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_predict

import docstrata
from studies.at_work.rows import drawn, labels, texts
from studies.tables import NOT_RUN

REVIEWED_ROWS, FLIPS = 2000, 200
POOL, SCORED, STEP, ROUNDS, DRAWS = 1500, 800, 100, 3, 3


def reviews() -> Iterator[dict[str, str]]:
    for corpus in ("imdb", "newsgroups"):
        rows, generator = drawn(corpus)[0][:REVIEWED_ROWS], np.random.default_rng(0)
        classes, given = np.unique(labels(rows), return_inverse=True)
        flipped = generator.choice(len(rows), FLIPS, replace=False)
        given[flipped] = (given[flipped] + generator.integers(1, len(classes), FLIPS)) % len(classes)
        rankings = {
            "`review`": docstrata.review(texts(rows), classes[given])["index"].to_numpy(),
            "cleanlab on TF-IDF": _cleanlab(texts(rows), given) if find_spec("cleanlab") else None,
        }
        yield {f"Flips among the top {FLIPS}": corpus} | {
            name: NOT_RUN if ranked is None else f"{np.isin(ranked[:FLIPS], flipped).sum() / FLIPS:.1%}"
            for name, ranked in rankings.items()
        }


def _cleanlab(documents: list[str], given: np.ndarray) -> np.ndarray:
    """Its label quality scores, from a tuned logistic regression's out-of-fold probabilities."""
    from cleanlab.rank import get_label_quality_scores

    rows = TfidfVectorizer(sublinear_tf=True, min_df=2).fit_transform(documents)
    search = GridSearchCV(
        LogisticRegression(max_iter=1000), {"C": [1, 10, 100]}, scoring="neg_log_loss", cv=3
    )
    chances = cross_val_predict(search.fit(rows, given).best_estimator_, rows, given, method="predict_proba")
    return np.argsort(get_label_quality_scores(given, chances))


def _least_sure(model: Any, pool: list[str]) -> Any:
    return np.argsort(np.ptp(np.sort(model.predict_proba(pool))[:, -2:], axis=1))[:STEP]


METHODS: dict[str, Callable[[Any, list[str]], Any]] = {
    "random": lambda model, pool: range(STEP),  # the pool is shuffled
    "least sure": _least_sure,
    "`suggest`": lambda model, pool: model.suggest(pool, STEP)["index"].to_pylist(),
}


def suggestions() -> Iterator[dict[str, str]]:
    """Scored on other training rows, since these figures chose the method."""
    for corpus in ("newsgroups", "ohsumed", "imdb"):
        curves = np.array(
            [list(_curves(corpus, number)) for number in range(DRAWS)]
        )  # [draws, methods, rounds]
        for method, curve in zip(METHODS, curves.mean(0), strict=True):
            points = {f"{STEP * (step + 1)} rows": f"{100 * each:.1f}" for step, each in enumerate(curve)}
            yield {"Corpus": corpus, "Chosen by": method} | points


def _curves(corpus: str, number: int) -> Iterator[list[float]]:
    rows = drawn(corpus, number)[0]
    first, scored = docstrata.train(texts(rows[:STEP]), labels(rows[:STEP])), rows[POOL : POOL + SCORED]

    def accuracy(model: Any) -> float:
        return float(np.mean(np.equal(model.predict(texts(scored)), labels(scored))))

    start = accuracy(first)
    for choose in METHODS.values():
        model, known, pool, curve = first, rows[:STEP], rows[STEP:POOL], [start]
        for _ in range(ROUNDS):
            chosen = set(choose(model, texts(pool)))
            known = known + [each for place, each in enumerate(pool) if place in chosen]
            pool = [each for place, each in enumerate(pool) if place not in chosen]
            curve.append(accuracy(model := docstrata.train(texts(known), labels(known))))
        yield curve
