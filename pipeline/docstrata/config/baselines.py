"""The baselines of HAN's table, and three that a practitioner would try first. See docs/models.md."""

from dataclasses import dataclass
from typing import Literal

from docstrata.config.sections import Overrides

Weighting = Literal["presence", "counts", "mean", "tfidf", "sublinear-tfidf"]


@dataclass(frozen=True)
class Recipe:
    """A baseline with no network: what it reads of a document, and what fits its weights."""

    features: Literal["none", "ngrams", "text", "clusters", "mean-vector", "sswe", "paragraph"]
    learner: Literal["majority", "logistic", "svm", "nbsvm", "fasttext"]
    # Of word n-grams:
    weighting: Weighting = "presence"
    longest: int = 1
    most: int | None = None
    fewest_documents: int = 1


RECIPES = {
    "majority": Recipe("none", "majority"),
    "bow": Recipe("ngrams", "logistic", "counts", most=50_000),
    "bow-tfidf": Recipe("ngrams", "logistic", "tfidf", most=50_000),
    "ngrams": Recipe("ngrams", "logistic", "counts", longest=5, most=500_000),
    "ngrams-tfidf": Recipe("ngrams", "logistic", "tfidf", longest=5, most=500_000),
    "bag-of-means": Recipe("clusters", "logistic"),
    "svm-unigrams": Recipe("ngrams", "svm"),
    "svm-bigrams": Recipe("ngrams", "svm", longest=2),
    "svm-text-features": Recipe("text", "svm", longest=2, most=500_000),
    "svm-average-sg": Recipe("mean-vector", "svm"),
    "svm-sswe": Recipe("sswe", "svm"),
    "paragraph-vector": Recipe("paragraph", "logistic"),
    "nbsvm": Recipe("ngrams", "nbsvm"),
    "tfidf-svm": Recipe("ngrams", "svm", "sublinear-tfidf", longest=2),
    "fasttext": Recipe("ngrams", "fasttext", "mean", longest=2, fewest_documents=2),
}

_NO_VECTORS: Overrides = {"embed.source": "random", "embed.width": 1}
_EVERY_WORD: Overrides = _NO_VECTORS | {"vocab.min_count": 1}
_BY_FEATURES: dict[str, Overrides] = {
    "clusters": {},
    "mean-vector": {},
    "sswe": {"embed.width": 50},
    "paragraph": _NO_VECTORS | {"model.paragraph_vector": 100},
}
# The mean of a document's one unit is that unit.
_WHOLE: Overrides = {"model.units": "document", "model.composer": "mean"}
_CONVOLVED: Overrides = {"model.front": "cnn", "model.cell": "none"}

BASELINES: dict[str, Overrides] = {
    **{
        name: _BY_FEATURES.get(recipe.features, _EVERY_WORD) | {"model.recipe": name}
        for name, recipe in RECIPES.items()
    },
    "lstm": _WHOLE | {"model.cell": "lstm", "model.pooling": "mean", "train.clip": 5.0},
    "cnn-word": _WHOLE | _CONVOLVED | {"model.filters": 100, "model.pooling": "max", "model.dropout": 0.5},
    "cnn-char": _EVERY_WORD
    | {
        "model.units": "characters",
        "model.composer": "mean",
        "model.filters": 256,
        "model.hidden": 512,
        "model.freeze_vectors": True,
        "model.dropout": 0.5,
        "train.lr": 0.0003,
        "train.patience": 5,  # it spends its first epochs near chance
    },
    "conv-grnn": _CONVOLVED | {"model.widths": [1, 2, 3], "model.pooling": "mean", "model.composer": "gated"},
    "lstm-grnn": {"model.cell": "lstm", "model.pooling": "last", "model.composer": "gated"},
}
