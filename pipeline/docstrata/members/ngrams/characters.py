"""Lower-cased character n-grams within words, as 64-bit hashes. Each distinct word is spelt out once."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docstrata.members.ngrams.words import HASH_MULTIPLIER, Matches, Ngrams, look_up
from docstrata.ragged.indices import boundaries, ranges

LENGTHS = range(3, 6)  # a word's two edges count as characters
LONGEST_WORD = 30  # of a pasted blob, only the start is read


class CharacterNgrams(Ngrams):
    def __init__(self, tokens: Iterable[pa.Table]) -> None:
        from scipy import sparse

        def counted(rows: np.ndarray, columns: np.ndarray, *shape: int) -> sparse.csr_matrix:
            return sparse.csr_matrix((np.ones(len(rows), np.float32), (rows, columns)), shape)

        self.shards = []
        for table in filter(len, tokens):
            words, documents, hashes, owners = _spell(table)
            distinct, columns = np.unique(hashes, return_inverse=True)
            n_words = words.max(initial=-1) + 1
            spellings = counted(owners, columns, n_words, len(distinct))
            self.shards.append((distinct, counted(documents, words, len(table), n_words) @ spellings))


def character_matches(tokens: pa.Table, features: np.ndarray) -> Matches:
    words, documents, hashes, owners = _spell(tokens)
    known, columns = look_up(hashes, features)
    by_word = np.bincount(owners[known], minlength=words.max(initial=-1) + 1)
    columns = columns[np.argsort(owners[known], kind="stable")][
        ranges(boundaries(by_word)[words], by_word[words])
    ]
    starts = np.repeat(np.arange(len(words)), by_word[words])
    return Matches(documents[starts], columns, starts, np.ones(len(starts), np.int8))


def _spell(tokens: pa.Table) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each token's word and document; then the hash of each n-gram of a distinct word, and that word."""
    lists = tokens["words"].combine_chunks()
    words = pc.list_flatten(lists).dictionary_encode()
    forms = [f" {word.lower()[:LONGEST_WORD]} " for word in words.dictionary.to_pylist()]
    characters = np.frombuffer("".join(forms).encode("utf-32-le"), "<u4").astype(np.uint64)
    owners = np.repeat(np.arange(len(forms)), list(map(len, forms)))
    hashes, rows, grams = [], [], characters
    for extra in range(1, LENGTHS.stop - 1):
        grams = grams[:-1] * HASH_MULTIPLIER + characters[extra:]
        if extra + 1 in LENGTHS:
            within = np.flatnonzero(owners[:-extra] == owners[extra:])
            hashes.append(grams[within])
            rows.append(owners[within])
    documents = pc.list_parent_indices(lists).to_numpy()
    return words.indices.to_numpy(), documents, np.concatenate(hashes), np.concatenate(rows)
