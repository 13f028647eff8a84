"""The n-gram member's linear model. It needs numpy and scipy only, and can explain itself."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import safetensors.numpy
from scipy import sparse

from docstrata.baselines.character_ngrams import CharacterNgrams, character_scores_by_token
from docstrata.baselines.ngrams import Ngrams, scores_by_token

LONGEST = 3
VIEWS = ("phrases", "words", "characters")


@dataclass(eq=False)
class View:
    """A document as a row of unit length: TF-IDF where there is `idf`, else which features it holds."""

    features: np.ndarray  # sorted hashes
    weights: np.ndarray  # [features, labels]
    idf: np.ndarray | None = None

    def rows(self, counts: sparse.csr_matrix) -> sparse.csr_matrix:
        values = (
            np.ones(counts.nnz) if self.idf is None else (1 + np.log(counts.data)) * self.idf[counts.indices]
        )
        owners = np.repeat(np.arange(counts.shape[0], dtype=np.int32), np.diff(counts.indptr))
        values /= np.sqrt(np.bincount(owners, np.square(values)))[owners]
        return sparse.csr_matrix((values.astype(np.float32), counts.indices, counts.indptr), counts.shape)

    def scores(self, ngrams: Ngrams) -> np.ndarray:
        return self.rows(ngrams.counts(self.features)) @ self.weights


@dataclass(eq=False)
class NgramModel:
    phrases: View  # up to three words, weighted by naive Bayes: strong on opinion
    words: View  # TF-IDF: strong on topics
    biases: np.ndarray  # [labels]
    characters: View | None = None  # TF-IDF within words: strong on inflections, compounds and typos

    @classmethod
    def from_bytes(cls, data: bytes) -> "NgramModel":
        arrays = safetensors.numpy.load(data)
        views = {
            name: View(arrays[f"{name}.features"], arrays[f"{name}.weights"], arrays.get(f"{name}.idf"))
            for name in VIEWS
            if f"{name}.features" in arrays
        }
        return cls(biases=arrays["biases"], **views)

    def to_bytes(self) -> bytes:
        arrays = {
            f"{name}.{key}": np.ascontiguousarray(array)
            for name in VIEWS
            if (view := getattr(self, name))
            for key, array in vars(view).items()
            if array is not None
        }
        return safetensors.numpy.save(arrays | {"biases": self.biases})

    def scores(self, tokens: Iterable[pa.Table]) -> np.ndarray:
        """[documents, labels]"""
        scores = [np.empty((0, len(self.biases)))]
        for table in tokens:
            ngrams = Ngrams([table], LONGEST)
            scores.append(self.phrases.scores(ngrams) + self.words.scores(ngrams))
            if self.characters:
                scores[-1] += self.characters.scores(CharacterNgrams([table]))
        return np.concatenate(scores) + self.biases

    def token_scores(self, tokens: pa.Table, directions: np.ndarray) -> np.ndarray:
        phrases, words = (
            scores_by_token(tokens, LONGEST, view.features, view.rows, view.weights, directions)
            for view in (self.phrases, self.words)
        )
        if view := self.characters:
            words += character_scores_by_token(tokens, view.features, view.rows, view.weights, directions)
        return phrases + words
