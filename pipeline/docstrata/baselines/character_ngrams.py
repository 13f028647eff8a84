"""Lower-cased character n-grams within words, as 64-bit hashes. Each distinct word is spelt out once."""

from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from docstrata.baselines.ngrams import HASH_MULTIPLIER, Ngrams, look_up

LENGTHS = range(3, 6)  # a word's two edges count as characters
LONGEST_WORD = 30  # of a pasted blob, only the start is read


class CharacterNgrams(Ngrams):
    def __init__(self, tokens: Iterable[pa.Table]) -> None:
        self.shards = []
        for table in filter(len, tokens):
            words, documents, hashes, spellings = _spell(table)
            shape = len(table), spellings.shape[0]
            uses = sparse.csr_matrix((np.ones(len(words), np.float32), (documents, words)), shape)
            self.shards.append((hashes, uses @ spellings))


def character_scores_by_token(
    tokens: pa.Table,
    features: np.ndarray,
    weigh: Callable[[sparse.csr_matrix], sparse.csr_matrix],
    weights: np.ndarray,
    directions: np.ndarray,
) -> np.ndarray:
    """As `scores_by_token`: an n-gram's part is shared equally among its occurrences."""
    words, documents, hashes, spellings = _spell(tokens)
    known, columns = look_up(hashes, features)
    by_token = spellings[:, known][words].tocoo()
    if not by_token.nnz:
        return np.zeros(len(words))
    owners, columns = documents[by_token.row], columns[by_token.col]
    counts = sparse.csr_matrix((by_token.data, (owners, columns)), (len(tokens), len(features)))
    values = by_token.data * (weigh(counts)[owners, columns] / counts[owners, columns]).A1
    values *= np.einsum("ij,ij->i", weights[columns], directions[owners])
    return np.bincount(by_token.row, values, len(words))


def _spell(tokens: pa.Table) -> tuple[np.ndarray, np.ndarray, np.ndarray, sparse.csr_matrix]:
    """Each token's word and document, the distinct hashes, and the counts [words, hashes]."""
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
    distinct, columns = np.unique(np.concatenate(hashes), return_inverse=True)
    entries = np.ones(len(columns), np.float32), (np.concatenate(rows), columns)
    spellings = sparse.csr_matrix(entries, (len(forms), len(distinct)))
    return words.indices.to_numpy(), pc.list_parent_indices(lists).to_numpy(), distinct, spellings
