"""These are the baselines of HAN's table, and three that a practitioner would try first."""

from dataclasses import dataclass
from typing import Literal

from docstrata.config.sections import Overrides

Weighting = Literal["presence", "counts", "mean", "tfidf", "sublinear-tfidf"]


@dataclass(frozen=True)
class Recipe:
    """A recipe says what a baseline with no network reads of a document, and what fits its weights."""

    features: Literal["none", "ngrams", "text", "clusters", "mean-vector", "sswe", "paragraph"]
    learner: Literal["majority", "logistic", "svm", "nbsvm", "fasttext"]
    # Of word n-grams:
    weighting: Weighting = "presence"
    longest: int = 1
    most: int | None = None
    fewest_documents: int = 1


# Departures from the sources, which are recalled from memory and were not checked against the texts.
# Up to 50,000 validation documents choose C among five values, or fastText's rate between two, and then
# the temperature; data/history.json gives the choice under `chosen`. Test text feeds nothing.
RECIPES = {
    "majority": Recipe("none", "majority"),
    # These four fit one class against the rest, not a multinomial. They keep the n-grams found in the
    # most documents, and TF-IDF rows have unit length.
    "bow": Recipe("ngrams", "logistic", "counts", most=50_000),
    "bow-tfidf": Recipe("ngrams", "logistic", "tfidf", most=50_000),
    "ngrams": Recipe("ngrams", "logistic", "counts", longest=5, most=500_000),
    "ngrams-tfidf": Recipe("ngrams", "logistic", "tfidf", longest=5, most=500_000),
    # 5,000 k-means clusters, or at most one for three words, of the corpus's own fastText vectors.
    # The source clusters pretrained word2vec.
    "bag-of-means": Recipe("clusters", "logistic"),
    "svm-unigrams": Recipe("ngrams", "svm"),
    "svm-bigrams": Recipe("ngrams", "svm", longest=2),
    # Also character 3- and 4-grams within words, and lexicon counts. No sentiment lexicon is licensed for
    # shipping, so ours is the words in ten training documents or more that are twice as likely in a class
    # as outside it. There are no negation, part-of-speech or cluster features.
    "svm-text-features": Recipe("text", "svm", longest=2, most=500_000),
    # fastText's skip-gram, with subwords; CBOW on imdb-sample.
    "svm-average-sg": Recipe("mean-vector", "svm"),
    # The least, greatest and mean values of vectors trained by skip-gram and then by supervised fastText.
    # The source trains one window network on both losses.
    "svm-sswe": Recipe("sswe", "svm"),
    # PV-DBOW alone. Every vector is inferred.
    "paragraph-vector": Recipe("paragraph", "logistic"),
    "nbsvm": Recipe("ngrams", "nbsvm"),
    "tfidf-svm": Recipe("ngrams", "svm", "sublinear-tfidf", longest=2),
    # 10 wide. Each word or pair has its own vector, with no shared buckets.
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

# The networks train with Adam and early stopping, where the sources use SGD.
BASELINES: dict[str, Overrides] = {
    **{
        name: _BY_FEATURES.get(recipe.features, _EVERY_WORD) | {"model.recipe": name}
        for name, recipe in RECIPES.items()
    },
    # Bidirectional and 50 wide each way, as HAN is. The source's is one-way and 512 wide, a width that
    # model.hidden=256 gives.
    "lstm": _WHOLE | {"model.cell": "lstm", "model.pooling": "mean", "train.clip": 5.0},
    # One channel of tuned fastText vectors, and no limit on the weights' norm.
    "cnn-word": _WHOLE | _CONVOLVED | {"model.filters": 100, "model.pooling": "max", "model.dropout": 0.5},
    # The small network: six convolutions, then two layers of twice model.hidden. It reads forwards, with a
    # space between tokens, He initialisation and no thesaurus. model.cell and model.pooling do nothing.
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
    # The branches pass through ReLU and are joined, where the source takes tanh and their mean.
    # Here and below, the gated RNN is a bidirectional GRU whose states are averaged.
    "conv-grnn": _CONVOLVED | {"model.widths": [1, 2, 3], "model.pooling": "mean", "model.composer": "gated"},
    # The LSTM is bidirectional.
    "lstm-grnn": {"model.cell": "lstm", "model.pooling": "last", "model.composer": "gated"},
}
