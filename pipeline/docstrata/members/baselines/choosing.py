"""Choose a baseline's features, from a block of training documents and the word vectors."""

import warnings

import numpy as np
import pyarrow as pa
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize

from docstrata.config.baselines import Recipe
from docstrata.members.baselines.features import (
    Clusters,
    Features,
    GivenVectors,
    PooledVectors,
    TextFeatures,
    WordNgrams,
    word_counts,
)
from docstrata.members.baselines.nbsvm import count_ratios
from docstrata.members.baselines.supervised import tune_vectors
from docstrata.members.baselines.task import LinearTask
from docstrata.members.inputs.blocks import Block
from docstrata.members.ngrams.words import Ngrams, inverse_frequencies

MOST_WEIGHTS = 20_000_000  # features times labels
# Zhang et al.'s 5,000 means, or fewer for a small vocabulary. They are fitted on the commonest words.
MOST_CLUSTERS, WORDS_PER_CLUSTER, CLUSTERED_WORDS, KMEANS_PASSES = 5000, 3, 50_000, 10
# A lexicon word is in this many documents, and this many times as likely in its class as outside it.
LEXICON_DOCUMENTS, LEXICON_RATIO = 10, 2.0


def choose_features(recipe: Recipe, task: LinearTask, block: Block) -> Features:
    match recipe.features:
        case "text":
            hashes = choose_ngrams(recipe, block[0], task.n_labels).hashes
            return TextFeatures(hashes, recipe.longest, _lexicon(task, block))
        case "clusters":
            return Clusters(_clusters(task.vectors, task.seed))
        case "mean-vector":
            return PooledVectors(task.vectors, extremes=False)
        case "sswe":
            return PooledVectors(tune_vectors(task, block), extremes=True)
        case "paragraph":
            return GivenVectors(task.paragraph_width)
    return choose_ngrams(recipe, block[0], task.n_labels)


def choose_ngrams(recipe: Recipe, tokens: list[pa.Table], n_labels: int) -> WordNgrams:
    ngrams, most = Ngrams(tokens, recipe.longest), min(recipe.most or MOST_WEIGHTS, MOST_WEIGHTS // n_labels)
    hashes, idf = ngrams.commonest(recipe.fewest_documents, most), None
    hashes = hashes if len(hashes) else ngrams.commonest(1, most)
    if "tfidf" in recipe.weighting:
        idf = inverse_frequencies(ngrams.counts(hashes))
    return WordNgrams(hashes, recipe.longest, recipe.weighting, idf)


def _lexicon(task: LinearTask, block: Block) -> np.ndarray:
    tokens, labels = block
    present = sparse.vstack([word_counts(shard, task.vocabulary) for shard in tokens if len(shard)]).sign()
    ratios = np.stack([count_ratios(present, wanted) for wanted in task.target.outputs(labels)], 1)
    common = present.getnnz(0) >= LEXICON_DOCUMENTS
    return ((ratios > np.log(LEXICON_RATIO)) & common[:, None]).astype(np.uint8)


def _clusters(vectors: np.ndarray, seed: int) -> np.ndarray:
    n_clusters, directions = min(MOST_CLUSTERS, 1 + len(vectors) // WORDS_PER_CLUSTER), normalize(vectors)
    # With thousands of clusters, k-means++ would take longer than all the passes.
    means = KMeans(n_clusters, init="random", n_init=1, max_iter=KMEANS_PASSES, random_state=seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # equal vectors leave a cluster empty
        return means.fit(directions[:CLUSTERED_WORDS]).predict(directions)
