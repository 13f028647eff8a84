"""How like the training documents a text is. It keeps averages over them, and nothing of any one.

Four signs are added up, each in standard deviations of the held-out documents' own. No one of them is
enough: strangers may sit at the middle of a varied corpus, and a short text lies far out in any corpus.
"""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import safetensors.numpy

from docstrata.members.ngrams.tally import Tally
from docstrata.members.ngrams.words import look_up, occurrences

FLAGGED_SHARE = 0.02  # of the held-out documents
FEWEST_DOCUMENTS, MOST_DOCUMENTS = 20, 2400  # to fit on
COMMON_WORDS, HASHED_WIDTH = 256, 384
ORDINARY_SHARE = 0.8  # a text with this much of the common words is never flagged, however it orders them
WEIGHTS = {"known": 2, "style": 1, "distance": 1, "direction": 2}
WORD_SIGNS = 2  # the first of those, which need no encoder
SHRINKAGE = {
    "style": 0.5,
    "distance": 0.1,
    "direction": 0.1,
}  # of a covariance, in units of its mean variance


@dataclass(frozen=True)
class Familiarity:
    words: np.ndarray  # sorted hashes
    frequencies: np.ndarray  # [words]: the documents that hold each
    common: np.ndarray  # indices of the commonest words
    arrays: dict[str, np.ndarray] = field(default_factory=dict)  # each sign's centre and whitening matrix
    scales: np.ndarray = field(default_factory=lambda: np.ones(1))  # [signs]
    threshold: np.ndarray = field(default_factory=lambda: np.zeros(1))  # with all signs, and the words' alone

    @classmethod
    def fit(cls, tokens: pa.Table, vectors: np.ndarray | None, folds: np.ndarray) -> Self:
        """`vectors` are the encoder's, if the model has one. The threshold is set out of fold."""

        def part(rows: np.ndarray) -> tuple[pa.Table, np.ndarray | None]:
            return tokens.filter(rows), None if vectors is None else vectors[rows]

        by_fold = [cls._of(*part(folds != fold))._signs(*part(folds == fold))[0] for fold in np.unique(folds)]
        signs = np.concatenate(by_fold)
        scales = list(WEIGHTS.values())[: signs.shape[1]] / signs.std(0).clip(min=1e-3)
        sums = [signs @ scales, signs[:, :WORD_SIGNS] @ scales[:WORD_SIGNS]]
        threshold = np.quantile(sums, FLAGGED_SHARE, 1, method="weibull")
        # A fit on more documents would find everything more familiar, and the threshold would not suit it.
        return replace(
            cls._of(*part(folds != np.bincount(folds).argmax())), scales=scales, threshold=threshold
        )

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        arrays = safetensors.numpy.load(data)
        return cls(**{name: arrays.pop(name) for name in list(arrays) if "." not in name}, arrays=arrays)

    def to_bytes(self) -> bytes:
        arrays = {name: each for name, each in vars(self).items() if name != "arrays"} | self.arrays
        return safetensors.numpy.save({name: np.ascontiguousarray(each) for name, each in arrays.items()})

    def margins(self, tokens: pa.Table, vectors: np.ndarray | None) -> np.ndarray:
        """[documents]: below 0 for one that is unfamiliar. Without `vectors`, its words alone tell."""
        signs, is_ordinary = self._signs(tokens, vectors)
        margins = signs @ self.scales[: signs.shape[1]] - self.threshold[-1 if vectors is None else 0]
        return np.where(is_ordinary, margins.clip(min=0), margins)

    def word_vectors(self, tokens: pa.Table) -> np.ndarray:
        """[documents, HASHED_WIDTH], of length 1: TF-IDF, for a model that has no encoder."""
        tally, vectors = self._tally(tokens)[0], np.zeros((len(tokens), HASHED_WIDTH))
        hashes, rarity = (
            self.words[tally.columns],
            (self.frequencies.max() + 1) / self.frequencies[tally.columns],
        )
        values = np.where(hashes >> 63, 1, -1) * (1 + np.log(tally.counts)) * np.log(rarity)
        np.add.at(vectors, (tally.documents, hashes % HASHED_WIDTH), values)
        return _unit(vectors).astype(np.float32)

    @classmethod
    def _of(cls, tokens: pa.Table, vectors: np.ndarray | None) -> Self:
        found = occurrences(tokens, 1)
        words, columns, totals = np.unique(found.hashes, return_inverse=True, return_counts=True)
        counts = Tally.of(found.documents, columns)
        own = cls(words, np.bincount(counts.columns), np.argsort(-totals, kind="stable")[:COMMON_WORDS])
        for name, rows in own._spaces(tokens, counts, vectors).items():
            own.arrays[f"{name}.centre"] = rows.mean(0)
            rows = own._centred(name, rows).astype(float)
            values, axes = np.linalg.eigh(rows.T @ rows / len(rows))
            whitening = axes / np.sqrt(values.clip(min=0) + SHRINKAGE[name] * values.mean() + 1e-12)
            own.arrays[f"{name}.whitening"] = whitening.astype(np.float32)
        return own

    def _signs(self, tokens: pa.Table, vectors: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """[documents, signs], in the order of WEIGHTS, and whether each document is of common words."""
        counts, distinct = self._tally(tokens)
        # The mean log frequency of its words, in which an unknown one counts as half a document's.
        logs = np.log(2 * self.frequencies[counts.columns] + 1)
        signs = [np.bincount(counts.documents, logs, len(tokens)) / distinct.clip(min=1)]
        for name, rows in (spaces := self._spaces(tokens, counts, vectors)).items():
            whitened = self._centred(name, rows) @ self.arrays[f"{name}.whitening"]
            signs.append(-np.log(np.square(whitened).sum(1) + 1e-6))  # Mahalanobis's distance
        return np.column_stack(signs), np.square(spaces["style"]).sum(1) >= ORDINARY_SHARE

    def _tally(self, tokens: pa.Table) -> tuple[Tally, np.ndarray]:
        """Of the words that it knows, and [documents]: the distinct words of each, known or not."""
        found = occurrences(tokens, 1)
        hashes, columns = np.unique(found.hashes, return_inverse=True)
        every = Tally.of(found.documents, columns)
        known, columns = look_up(hashes[every.columns], self.words)
        distinct = np.bincount(every.documents, minlength=len(tokens))
        return Tally(every.documents[known], columns, every.counts[known]), distinct

    def _spaces(self, tokens: pa.Table, counts: Tally, vectors: np.ndarray | None) -> dict[str, np.ndarray]:
        lengths = pc.list_value_length(tokens["words"]).to_numpy().clip(min=1)
        places = np.full(len(self.words), -1)  # the words that are not common share a last column
        places[self.common] = np.arange(len(self.common))
        common = np.zeros((len(tokens), len(self.common) + 1))
        common[counts.documents, places[counts.columns]] = counts.counts
        style = {"style": np.sqrt(common[:, :-1] / lengths[:, None])}
        return style if vectors is None else style | {"distance": vectors, "direction": vectors}

    def _centred(self, name: str, rows: np.ndarray) -> np.ndarray:
        centred = rows - self.arrays[f"{name}.centre"]
        return _unit(centred) if name == "direction" else centred


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-9)
