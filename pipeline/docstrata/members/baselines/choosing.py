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
    character_buckets,
    word_counts,
)
from docstrata.members.baselines.supervised import tune_vectors
from docstrata.members.baselines.task import LinearTask
from docstrata.members.inputs.blocks import Block
from docstrata.members.ngrams.counting import NgramCounts, inverse_frequencies, shared_columns
from docstrata.members.ngrams.svm import NaiveBayes

MOST_WEIGHTS = 20_000_000  # features times outputs
# Zhang et al.'s 5,000 means, or fewer for a small vocabulary. They are fitted on the commonest words.
MOST_CLUSTERS = 5000
WORDS_PER_CLUSTER = 3
CLUSTERED_WORDS = 50_000
KMEANS_PASSES = 10
# A lexicon word is in this many documents, and this many times as likely in its class as outside it.
LEXICON_DOCUMENTS = 10
LEXICON_RATIO = 2.0


def choose_features(recipe: Recipe, task: LinearTask, block: Block) -> Features:
    """Build the kind of features that the recipe names."""
    tokens, _ = block
    match recipe.features:
        case "text":
            hashes = choose_ngrams(recipe, task, tokens).hashes
            return TextFeatures(hashes, recipe.longest, _lexicon(task, block), _buckets(task, tokens))
        case "clusters":
            return Clusters(_clusters(task.vectors, task.seed))
        case "mean-vector":
            return PooledVectors(task.vectors, extremes=False)
        case "sswe":
            return PooledVectors(tune_vectors(task, block), extremes=True)
        case "paragraph":
            return GivenVectors(task.paragraph_width)
    return choose_ngrams(recipe, task, tokens)


def choose_ngrams(recipe: Recipe, task: LinearTask, tokens: list[pa.Table]) -> WordNgrams:
    """Keep the commonest of the word n-grams that a model may store."""
    ngrams = NgramCounts.of_words(tokens, recipe.longest)
    most = min(recipe.most or MOST_WEIGHTS, MOST_WEIGHTS // task.n_outputs)
    hashes = ngrams.choose_features(task.copies.document_ids(tokens), most, recipe.fewest_documents)
    idf = None
    if "tfidf" in recipe.weighting:
        idf = inverse_frequencies(ngrams.counts(hashes))
    return WordNgrams(hashes, recipe.longest, recipe.weighting, idf)


def _buckets(task: LinearTask, tokens: list[pa.Table]) -> np.ndarray:
    """Most buckets are empty, so a weight in one would betray the rare n-gram that falls in it."""
    shards = [character_buckets(shard, skip_identifiers=True) for shard in tokens if len(shard)]
    return shared_columns(sparse.vstack(shards, format="csr"), task.copies.document_ids(tokens))


def _lexicon(task: LinearTask, block: Block) -> np.ndarray:
    tokens, truth = block
    counts = sparse.vstack([word_counts(shard, task.vocabulary) for shard in tokens if len(shard)])
    naive_bayes = NaiveBayes(counts)
    ratios = np.column_stack([naive_bayes.log_ratios(wanted) for wanted in task.target.outputs(truth)])
    is_common = naive_bayes.n_holders >= LEXICON_DOCUMENTS
    return ((ratios > np.log(LEXICON_RATIO)) & is_common[:, None]).astype(np.uint8)


def _clusters(vectors: np.ndarray, seed: int) -> np.ndarray:
    n_clusters = min(MOST_CLUSTERS, 1 + len(vectors) // WORDS_PER_CLUSTER)
    directions = normalize(vectors)
    # With thousands of clusters, k-means++ would take longer than all the passes.
    means = KMeans(n_clusters, init="random", n_init=1, max_iter=KMEANS_PASSES, random_state=seed)
    # Equal vectors leave a cluster empty, which does no harm.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return means.fit(directions[:CLUSTERED_WORDS]).predict(directions)
