"""Tokens as rows of small integers, the network's only input."""

import re
import zlib
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

# How strong a boundary lies before a token or an EDU.
NO_BREAK, SENTENCE_BREAK, PARAGRAPH_BREAK, DOCUMENT_BREAK = range(4)
N_BREAKS = 4

# The columns of a feature matrix.
WORD, SHORT_SUFFIX, LONG_SUFFIX, SHAPE, BREAK, LAST_MENTION, NEXT_MENTION, COHESION = range(8)

UNKNOWN_WORD = 0
N_SUFFIX_HASHES = 2048
N_SHAPES = 7
_BUCKET_EDGES = np.array([1, 2, 3, 4, 6, 9, 14, 24, 48, 96, 192])
N_BUCKETS = len(_BUCKET_EDGES) + 1
# The vocabulary is sorted by frequency. Repeating one of its first words says nothing about the topic.
N_FUNCTION_WORDS = 150
_LONGEST_LINK = 80

_PLAIN_FORMS = str.maketrans("‘’`´“”–—123456789", "''''\"\"--000000000")
_REPEATED_MARK = re.compile(r"([!?*=_-])[!?*=_-]+")
_ELLIPSIS = re.compile(r"\.{2,}|…")


def normalize(word: str) -> str:
    """Fold case, digits, typographic marks, and the runs of punctuation that only informal text has."""
    word = word.lower().translate(_PLAIN_FORMS)
    return word if word.isalnum() else _ELLIPSIS.sub("...", _REPEATED_MARK.sub(r"\1\1", word))


def bucket(counts: np.ndarray) -> np.ndarray:
    """Counts on a roughly logarithmic scale, in range(N_BUCKETS)."""
    return np.searchsorted(_BUCKET_EDGES, counts, side="right")


def featurize(words: pa.Array, breaks: np.ndarray, vocabulary: Mapping[str, int]) -> np.ndarray:
    """[tokens, 8] for documents laid end to end, each of which opens with a DOCUMENT_BREAK."""
    encoded = words.dictionary_encode()
    forms: dict[str, int] = {}
    rows = []
    for word in encoded.dictionary.to_pylist():
        form = normalize(word)
        index = vocabulary.get(form, UNKNOWN_WORD)
        is_topical = form.isalpha() and not UNKNOWN_WORD < index <= N_FUNCTION_WORDS
        topic = forms.setdefault(form.removesuffix("s"), len(forms)) if is_topical else -1
        rows.append((index, _hash(form[-2:]), _hash(form[-3:]), _shape(word), topic))
    columns = np.array(rows, dtype=np.int64)[encoded.indices.to_numpy()]
    return np.column_stack([columns[:, :-1], breaks, *_repetition(columns[:, -1], breaks)])


def _hash(suffix: str) -> int:
    return zlib.crc32(suffix.encode()) % N_SUFFIX_HASHES


def _shape(word: str) -> int:
    if word.islower():
        return 0
    if word.isupper():
        return 1 if len(word) > 1 else 2
    if word[:1].isupper():
        return 3
    if word[:1].isdigit():
        return 4
    return 5 if word.isalnum() else 6


def _repetition(topics: np.ndarray, breaks: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """How far each token is from its last and next mention, and how many near repetitions span it."""
    documents = np.cumsum(breaks == DOCUMENT_BREAK)
    order = np.argsort(topics, kind="stable")
    earlier, later = order[:-1], order[1:]
    linked = (topics[earlier] >= 0) & (topics[earlier] == topics[later])
    linked &= documents[earlier] == documents[later]
    earlier, later = earlier[linked], later[linked]

    back, forward = np.zeros((2, len(topics)), dtype=np.int64)
    back[later] = forward[earlier] = later - earlier
    opens, closes = ((distance > 0) & (distance <= _LONGEST_LINK) for distance in (forward, back))
    change = opens.astype(np.int64) - closes
    return bucket(back), bucket(forward), bucket(np.cumsum(change) - change)
