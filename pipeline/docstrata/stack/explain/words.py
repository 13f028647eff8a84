"""These figures show what a network makes of single words in the test set: their attention and vectors."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from docstrata.config.workspace import Workspace
from docstrata.corpus.parts import Parts
from docstrata.members.inputs.documents import read_documents
from docstrata.members.inputs.encoding import EncodedDocuments
from docstrata.stack.explain import word_plots
from docstrata.stack.explain.drawing import WIDTH
from docstrata.stack.stack import Stack
from docstrata.system.schemas import TEST
from docstrata.text.vocabulary import UNKNOWN_INDEX, Vocabulary

HAN_WORDS = ("good", "bad")  # the paper plots these
MOST_DOCUMENTS = 5000  # of the test part, taken evenly
FEWEST_DOCUMENTS = 5  # that hold a word, so that no figure shows a word of a single document
MOST_CLASSES = 10
MOST_MAPPED_WORDS = 250
FEWEST_MAPPED_WORDS = 10
CANDIDATE_WORDS = 20

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class WordFigures:
    """They are SVG images. Those that cannot be drawn are absent."""

    attention: dict[str, bytes] = field(default_factory=dict)  # by word
    wide_map: bytes | None = None
    narrow_map: bytes | None = None


@dataclass(frozen=True)
class _WordUses:
    """Each array has an entry for every word of the documents."""

    words: np.ndarray  # indices into the vocabulary
    documents: np.ndarray
    classes: np.ndarray  # the document's true label or stratum, as an index into the names
    class_names: Sequence[str]


def word_figures(work: Workspace, model: Stack, parts: Parts, chosen: Sequence[str]) -> WordFigures:
    """Draw the word map, and HAN's figures of attention for the chosen words or for two telling ones."""
    member = next(iter(model.members.values()))
    vectors = member.word_vectors()
    if vectors is None:
        return WordFigures()
    vocabulary = model.vocabulary
    rows, sampled = parts.sample(TEST, MOST_DOCUMENTS)
    shards = list(read_documents(work, rows, vocabulary, model.description.model))
    corpus = EncodedDocuments.concatenate(shard.encoded for shard in shards)
    classes, class_names = model.target.numbered_strata(parts.labels(TEST)[sampled])
    documents = np.repeat(np.arange(len(corpus)), corpus.word_counts)
    uses = _WordUses(corpus.words, documents, classes[documents], class_names)
    telling = _most_telling(vocabulary, uses)

    attention = {}
    by_shard = [weights for weights in map(member.word_attention, shards) if weights is not None]
    if by_shard:
        weights = np.concatenate(by_shard)
        for word in chosen or _most_attended(vocabulary, uses, weights, telling):
            if figure := _attention_figure(vocabulary, uses, weights, word):
                attention[word] = figure
    if len(telling) < FEWEST_MAPPED_WORDS:
        return WordFigures(attention)
    mapped = telling[:MOST_MAPPED_WORDS]
    words = [vocabulary.words[index] for index in mapped]
    points = _in_two_dimensions(vectors[mapped])
    wide_map = word_plots.word_map(words, points, (9, 5.5), svg=True)
    narrow_map = word_plots.word_map(words, points, (WIDTH, 7), svg=True)
    return WordFigures(attention, wide_map, narrow_map)


def _attention_figure(
    vocabulary: Vocabulary, uses: _WordUses, weights: np.ndarray, word: str
) -> bytes | None:
    is_used = uses.words == vocabulary.index(word)
    if vocabulary.index(word) == UNKNOWN_INDEX or not is_used.any():
        log.warning("report.words: %r is not in the vocabulary or not in the test documents", word)
        return None
    n_classes = len(uses.class_names)
    counts = np.bincount(uses.classes[is_used], minlength=n_classes)
    n_using = int(np.count_nonzero(counts))
    drawn = np.sort(np.argsort(-counts, kind="stable")[: min(n_using, MOST_CLASSES)])
    note = ""
    if len(drawn) < n_classes:
        note += f"It occurs in {n_using:,} of the {n_classes:,} classes."
    if len(drawn) < n_using:
        note += f" These {len(drawn)} use it most."
    by_class = {uses.class_names[index]: weights[is_used & (uses.classes == index)] for index in drawn}
    return word_plots.attention_by_class(word, by_class, note, svg=True)


def _in_two_dimensions(vectors: np.ndarray) -> np.ndarray:
    from sklearn.manifold import TSNE

    perplexity = min(15, len(vectors) // 3)
    return TSNE(perplexity=perplexity, metric="cosine", max_iter=500, random_state=0).fit_transform(vectors)


def _most_attended(
    vocabulary: Vocabulary, uses: _WordUses, weights: np.ndarray, telling: list[int]
) -> Sequence[str]:
    """Choose two of the most telling words: HAN's if they are among them, or those with most attention."""
    # The added uses keep a rare word from winning by luck.
    means = np.bincount(uses.words, weights) / (np.bincount(uses.words) + 2 * FEWEST_DOCUMENTS)
    candidates = sorted(telling[:CANDIDATE_WORDS], key=lambda index: -means[index])
    words = [vocabulary.words[index] for index in candidates]
    if set(HAN_WORDS) <= set(words):
        return HAN_WORDS
    return words[:2]


def _most_telling(vocabulary: Vocabulary, uses: _WordUses) -> list[int]:
    """Rank the indices of common words that are all letters, by chi-squared against the true class."""
    size = len(vocabulary)
    # A word counts once in a document, or a name that one review repeats would outrank everything.
    _, first_uses = np.unique(uses.documents * size + uses.words, return_index=True)
    words = uses.words[first_uses]
    classes = uses.classes[first_uses]
    counts = np.bincount(words, minlength=size)
    chi_squared = np.zeros(size)
    for label in range(len(uses.class_names)):
        observed = np.bincount(words[classes == label], minlength=size)
        expected = counts * observed.sum() / max(counts.sum(), 1)
        chi_squared += (observed - expected) ** 2 / expected.clip(min=1)
    ranked = np.argsort(-chi_squared, kind="stable")
    common = ranked[counts[ranked] >= FEWEST_DOCUMENTS].tolist()
    return [index for index in common if vocabulary.words[index].isalpha()]
