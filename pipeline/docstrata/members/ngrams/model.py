"""The n-gram member's stored model. With numpy alone, it can predict and explain itself."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import safetensors.numpy

from docstrata.members.ngrams.characters import character_matches
from docstrata.members.ngrams.tally import Tally
from docstrata.members.ngrams.words import Matches, occurrences

LONGEST_PHRASE = 3  # in words
VIEWS = ("phrases", "words", "characters")


def feature_values(tally: Tally, idf: np.ndarray | None) -> np.ndarray:
    """Return each entry's value in a row of unit length: TF-IDF if there is `idf`, or else presence."""
    values = np.ones(len(tally.counts))
    if idf is not None:
        values = (1 + np.log(tally.counts)) * idf[tally.columns]
    row_lengths = np.sqrt(np.bincount(tally.documents, np.square(values)))
    return values / row_lengths[tally.documents]


@dataclass(eq=False)
class View:
    """A view holds the features of one kind of n-gram, and their weights."""

    features: np.ndarray  # sorted hashes
    weights: np.ndarray  # [features, outputs]
    idf: np.ndarray | None = None  # [features]


@dataclass(eq=False)
class NgramModel:
    """A document's scores are the biases plus the scores of each view."""

    phrases: View  # up to three words, weighted by naive Bayes: strong on opinion
    words: View  # TF-IDF: strong on topics
    biases: np.ndarray  # [outputs]
    characters: View | None = None  # TF-IDF within words: strong on inflections, compounds and typos

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Read the safetensors file that `to_bytes` wrote."""
        arrays = safetensors.numpy.load(data)
        views = {
            name: View(arrays[f"{name}.features"], arrays[f"{name}.weights"], arrays.get(f"{name}.idf"))
            for name in VIEWS
            if f"{name}.features" in arrays
        }
        return cls(biases=arrays["biases"], **views)

    def to_bytes(self) -> bytes:
        """Write one safetensors file, whose keys are such as `words.idf`."""
        arrays = {"biases": self.biases}
        for name in VIEWS:
            view = getattr(self, name)
            if view is None:
                continue
            for key, array in vars(view).items():
                if array is not None:
                    arrays[f"{name}.{key}"] = np.ascontiguousarray(array)
        return safetensors.numpy.save(arrays)

    def scores(self, tokens: Iterable[pa.Table]) -> np.ndarray:
        """Score the documents of all these shards, [documents, outputs]."""
        by_shard = [np.empty((0, len(self.biases)))]
        for shard in tokens:
            scores = np.zeros((len(shard), len(self.biases)))
            for view, matches in self._matches(shard):
                tally = Tally.of(matches.documents, matches.columns)
                scores += tally.product(feature_values(tally, view.idf), view.weights, len(shard))
            by_shard.append(scores)
        return np.concatenate(by_shard) + self.biases

    def token_scores(self, tokens: pa.Table, directions: np.ndarray) -> np.ndarray:
        """Return each token's part of its document's scores times `directions`, [documents, outputs].

        An n-gram's part is shared equally among its occurrences, and then among their words.
        """
        shares = np.zeros(len(pc.list_flatten(tokens["words"])))
        for view, matches in self._matches(tokens):
            tally = Tally.of(matches.documents, matches.columns)
            slopes = np.einsum("ij,ij->i", view.weights[tally.columns], directions[tally.documents])
            per_occurrence = feature_values(tally, view.idf) * slopes / tally.counts
            entries = tally.entries(matches.documents, matches.columns)
            shares += matches.share_among_tokens(per_occurrence[entries], len(shares))
        return shares

    def _matches(self, tokens: pa.Table) -> Iterator[tuple[View, Matches]]:
        found = occurrences(tokens, LONGEST_PHRASE)
        yield self.phrases, found.among(self.phrases.features)
        yield self.words, found.single_words().among(self.words.features)
        if self.characters:
            yield self.characters, character_matches(tokens, self.characters.features)
