"""NB-SVM (Wang and Manning, 2012), one class against the rest.

Departs from the paper: C is chosen on validation data in place of interpolating the weights.
"""

import hashlib
import warnings
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

C_GRID = (0.0003, 0.001, 0.003, 0.01, 0.1)
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Ngrams:
    """Which lower-cased n-grams each document holds, each n-gram as a 64-bit hash."""

    def __init__(self, tokens: Iterable[pa.Table], longest: int) -> None:
        self.shards = [_ngram_hashes(table, longest) for table in tokens if len(table)]

    def distinct(self) -> np.ndarray:
        return _sorted_distinct(np.concatenate([hashes for hashes, _ in self.shards]))

    def matrix(self, features: np.ndarray) -> sparse.csr_matrix:
        """[documents, features] of ones and zeros. Other n-grams are left out."""
        blocks = [sparse.csr_matrix((0, len(features)))]
        for hashes, present in self.shards:
            columns = np.searchsorted(features, hashes).clip(max=len(features) - 1)
            known = np.flatnonzero(features[columns] == hashes)
            rename = sparse.csr_matrix(
                (np.ones(len(known)), (known, columns[known])), (len(hashes), len(features))
            )
            blocks.append(present @ rename)
        return sparse.vstack(blocks, format="csr")


def _sorted_distinct(values: np.ndarray) -> np.ndarray:
    values = np.sort(values)  # several times quicker than np.unique's hash table
    return values[np.r_[True, values[1:] != values[:-1]]]


def _ngram_hashes(tokens: pa.Table, longest: int) -> tuple[np.ndarray, sparse.csr_matrix]:
    lists = tokens["words"].combine_chunks()
    words, owners = pc.list_flatten(lists).dictionary_encode(), pc.list_parent_indices(lists).to_numpy()
    digests = (
        hashlib.blake2b(word.lower().encode(), digest_size=8).digest()
        for word in words.dictionary.to_pylist()
    )
    unigrams = np.frombuffer(b"".join(digests), "<u8")[words.indices.to_numpy()]
    hashes, rows, grams = [unigrams], [owners], unigrams
    for extra in range(1, longest):
        grams = grams[:-1] * _MIXER + unigrams[extra:]
        inside = owners[:-extra] == owners[extra:]
        hashes.append(grams[inside])
        rows.append(owners[extra:][inside])
    distinct, columns = np.unique(np.concatenate(hashes), return_inverse=True)
    entries = np.ones(len(columns), dtype=bool), (np.concatenate(rows), columns)
    return distinct, sparse.csr_matrix(entries, (len(tokens), len(distinct)))


class NbSvm:
    def __init__(self, features: sparse.csr_matrix, labels: np.ndarray, c: float) -> None:
        self.classes = np.unique(labels)
        targets = self.classes[1:] if len(self.classes) == 2 else self.classes
        weights, biases = zip(*(_fit_one(features, labels == target, c) for target in targets), strict=True)
        self.weights, self.biases = np.stack(weights, 1), np.array(biases)

    def predict(self, features: sparse.csr_matrix) -> np.ndarray:
        scores = features @ self.weights + self.biases
        return self.classes[(scores[:, 0] > 0).astype(int) if len(self.classes) == 2 else scores.argmax(1)]


def _fit_one(features: sparse.csr_matrix, positive: np.ndarray, c: float) -> tuple[np.ndarray, float]:
    inside, outside = 1 + features.T @ positive.astype(float), 1 + features.T @ (~positive).astype(float)
    ratios = np.log(inside / inside.sum()) - np.log(outside / outside.sum())
    scaled = sparse.csr_matrix((ratios[features.indices], features.indices, features.indptr), features.shape)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # validation judges the fit
        svm = LinearSVC(C=c, dual=True, tol=0.01, max_iter=200, random_state=0).fit(scaled, positive)
    return (svm.coef_[0] * ratios).astype(np.float32), float(svm.intercept_[0])
