"""Describe each token by a row of small integers, which is the network's input."""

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
_LOWER_CASE, _CAPITALS, _ONE_CAPITAL, _CAPITALISED, _NUMBER, _OTHER_WORD, _MARKS = range(N_SHAPES)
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
    if word.isalnum():
        return word
    word = _REPEATED_MARK.sub(r"\1\1", word)
    return _ELLIPSIS.sub("...", word)


def bucket(counts: np.ndarray) -> np.ndarray:
    """Put counts on a roughly logarithmic scale, in range(N_BUCKETS)."""
    return np.searchsorted(_BUCKET_EDGES, counts, side="right")


def featurize(words: pa.Array, breaks: np.ndarray, vocabulary: Mapping[str, int]) -> np.ndarray:
    """Return [tokens, 8] for documents laid end to end, each of which opens with a DOCUMENT_BREAK."""
    coded = words.dictionary_encode()
    topics: dict[str, int] = {}  # a number for each content word, whether singular or plural
    rows = []
    for word in coded.dictionary.to_pylist():
        form = normalize(word)
        index = vocabulary.get(form, UNKNOWN_WORD)
        is_topical = form.isalpha() and not UNKNOWN_WORD < index <= N_FUNCTION_WORDS
        topic = -1
        if is_topical:
            topic = topics.setdefault(form.removesuffix("s"), len(topics))
        rows.append((index, _hash(form[-2:]), _hash(form[-3:]), _shape(word), topic))
    columns = np.array(rows, dtype=np.int64)[coded.indices.to_numpy()]
    return np.column_stack([columns[:, :-1], breaks, *_repetition(columns[:, -1], breaks)])


def _hash(suffix: str) -> int:
    return zlib.crc32(suffix.encode()) % N_SUFFIX_HASHES


def _shape(word: str) -> int:
    if word.islower():
        return _LOWER_CASE
    if word.isupper():
        return _CAPITALS if len(word) > 1 else _ONE_CAPITAL
    if word[:1].isupper():
        return _CAPITALISED
    if word[:1].isdigit():
        return _NUMBER
    return _OTHER_WORD if word.isalnum() else _MARKS


def _repetition(topics: np.ndarray, breaks: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Measure how far each token is from its last and next mention, and how many near repetitions span it."""
    documents = np.cumsum(breaks == DOCUMENT_BREAK)
    order = np.argsort(topics, kind="stable")
    earlier = order[:-1]
    later = order[1:]
    linked = (topics[earlier] >= 0) & (topics[earlier] == topics[later])
    linked &= documents[earlier] == documents[later]
    earlier = earlier[linked]
    later = later[linked]

    back = np.zeros(len(topics), dtype=np.int64)
    back[later] = later - earlier
    forward = np.zeros(len(topics), dtype=np.int64)
    forward[earlier] = later - earlier
    opens = (forward > 0) & (forward <= _LONGEST_LINK)
    closes = (back > 0) & (back <= _LONGEST_LINK)
    change = opens.astype(np.int64) - closes
    return bucket(back), bucket(forward), bucket(np.cumsum(change) - change)
