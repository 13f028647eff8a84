"""The n-gram member's linear model. With numpy alone, it can predict and explain itself."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import safetensors.numpy

from docstrata.members.ngrams.characters import character_matches
from docstrata.members.ngrams.tally import Tally
from docstrata.members.ngrams.words import Matches, Ngrams, occurrences

if TYPE_CHECKING:
    from scipy import sparse

LONGEST = 3
VIEWS = ("phrases", "words", "characters")


@dataclass(eq=False)
class View:
    """A document as a row of unit length: TF-IDF where there is `idf`, else which features it holds."""

    features: np.ndarray  # sorted hashes
    weights: np.ndarray  # [features, labels]
    idf: np.ndarray | None = None

    def values(self, tally: Tally) -> np.ndarray:
        """[entries]"""
        values = (
            np.ones(len(tally.counts))
            if self.idf is None
            else (1 + np.log(tally.counts)) * self.idf[tally.columns]
        )
        values /= np.sqrt(np.bincount(tally.documents, np.square(values)))[tally.documents]
        return values

    def rows(self, counts: "sparse.csr_matrix") -> "sparse.csr_matrix":
        owners = np.repeat(np.arange(counts.shape[0], dtype=np.int32), np.diff(counts.indptr))
        values = self.values(Tally(owners, counts.indices, counts.data))
        return type(counts)((values.astype(np.float32), counts.indices, counts.indptr), counts.shape)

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
            scores.append(np.zeros((len(table), len(self.biases))))
            for view, found in self._matches(table):
                tally = Tally.of(found.documents, found.columns)
                scores[-1] += tally.product(view.values(tally), view.weights, len(table))
        return np.concatenate(scores) + self.biases

    def token_scores(self, tokens: pa.Table, directions: np.ndarray) -> np.ndarray:
        """An n-gram's part is shared equally among its occurrences, and then among their words."""
        shares = np.zeros(len(pc.list_flatten(tokens["words"])))
        for view, found in self._matches(tokens):
            tally = Tally.of(found.documents, found.columns)
            pushes = np.einsum("ij,ij->i", view.weights[tally.columns], directions[tally.documents])
            parts = (view.values(tally) * pushes / tally.counts)[
                tally.entries(found.documents, found.columns)
            ]
            shares += found.shared_among_tokens(parts, len(shares))
        return shares

    def _matches(self, tokens: pa.Table) -> Iterator[tuple[View, Matches]]:
        found = occurrences(tokens, LONGEST)
        yield self.phrases, found.among(self.phrases.features)
        yield self.words, found.single_words().among(self.words.features)
        if self.characters:
            yield self.characters, character_matches(tokens, self.characters.features)
