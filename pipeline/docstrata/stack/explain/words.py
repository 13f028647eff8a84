"""What a model makes of single words over a whole test set: their attention, and their vectors."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from docstrata.members.network.member import NetworkMember
from docstrata.stack.explain import plots
from docstrata.stack.stack import Stack
from docstrata.text.vocabulary import UNKNOWN_INDEX

HAN_WORDS = ("good", "bad")
FEWEST_USES, MOST_CLASSES, MAPPED_WORDS = 5, 10, 250
CANDIDATE_WORDS = 20

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class WordUses:
    """An entry per word of the documents."""

    words: np.ndarray
    documents: np.ndarray
    classes: np.ndarray  # the document's true label or stratum, as an index; -1 for none
    weights: np.ndarray | None
    names: Sequence[str] = ()  # of those classes; by default, the model's labels


def attention_figures(
    model: Stack, uses: WordUses, chosen: Sequence[str], svg: bool = False
) -> dict[str, bytes]:
    """HAN's figures, for the chosen words or for two of the model's own."""
    if uses.weights is None:
        return {}
    vocabulary, labels, figures = model.vocabulary, uses.names or model.description.labels, {}
    for word in chosen or _most_attended(model, uses):
        used = (uses.words == vocabulary.index(word)) & (uses.classes >= 0)
        if vocabulary.index(word) == UNKNOWN_INDEX or not used.any():
            log.warning("report.words: %r is not in the vocabulary or not in the test documents", word)
            continue
        classes, weights = uses.classes[used], uses.weights[used]
        counts = np.bincount(classes, minlength=len(labels))
        users = int(np.count_nonzero(counts))
        drawn = np.sort(np.argsort(-counts, kind="stable")[: min(users, MOST_CLASSES)])
        note = f"It occurs in {users:,} of the {len(labels):,} classes." * (len(drawn) < len(labels))
        note += f" These {len(drawn)} use it most." * (len(drawn) < users)
        by_class = {labels[index]: weights[classes == index] for index in drawn}
        figures[word] = plots.attention_by_class(word, by_class, note, svg=svg)
    return figures


def word_map(model: Stack, uses: WordUses) -> bytes | None:
    mapped = mapped_words(model, uses)
    return mapped and plots.word_map(*mapped)


def mapped_words(model: Stack, uses: WordUses) -> tuple[list[str], np.ndarray] | None:
    """The most telling words, and their vectors in two dimensions."""
    from sklearn.manifold import TSNE

    indices = _most_telling(model, uses)[:MAPPED_WORDS]
    member = model.member(NetworkMember)
    if len(indices) < 10 or member is None or member.transformer is not None:
        return None
    vectors = member.networks[0].vectors.detach()[indices].cpu().numpy()
    perplexity = min(15, len(indices) // 3)
    points = TSNE(perplexity=perplexity, metric="cosine", max_iter=500, random_state=0).fit_transform(vectors)
    return [model.vocabulary.words[index] for index in indices], points


def _most_attended(model: Stack, uses: WordUses) -> Sequence[str]:
    """Two of the most telling words: HAN's own if they are among them, or those with the most attention."""
    indices, counts = _most_telling(model, uses)[:CANDIDATE_WORDS], np.bincount(uses.words)
    totals = np.bincount(uses.words, uses.weights)
    # The added uses keep a rare word from winning by luck.
    indices.sort(key=lambda index: -totals[index] / (counts[index] + 2 * FEWEST_USES))
    words = [model.vocabulary.words[index] for index in indices]
    return HAN_WORDS if set(HAN_WORDS) <= set(words) else words[:2]


def _most_telling(model: Stack, uses: WordUses) -> list[int]:
    """Vocabulary indices, by falling chi-squared against the true class."""
    size, n_labels = len(model.vocabulary), len(uses.names or model.description.labels)
    # Once a document, or a name that one review repeats would outrank everything.
    _, first = np.unique(uses.documents * size + uses.words, return_index=True)
    indices, classes = uses.words[first], uses.classes[first]
    counts = np.bincount(indices[classes >= 0], minlength=size)
    statistic = np.zeros(size)
    for label in range(n_labels):
        own = indices[classes == label]
        expected = counts * len(own) / max(counts.sum(), 1)
        statistic += (np.bincount(own, minlength=size) - expected) ** 2 / expected.clip(min=1)
    ranked = np.argsort(-statistic, kind="stable")
    words = model.vocabulary.words
    return [index for index in ranked[counts[ranked] >= FEWEST_USES].tolist() if words[index].isalpha()]
