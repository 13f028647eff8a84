"""How like the training documents a text is. It keeps averages over them, and nothing of any one.

Four signs are added up, each in units of its spread among the held-out documents. No one of them is
enough: strangers may sit at the middle of a varied corpus, and a short text lies far out in any corpus.
"""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import safetensors.numpy

from docstrata.members.ngrams.tally import Tally
from docstrata.members.ngrams.words import distinct_words, look_up, occurrences
from docstrata.text.privacy import NearCopies, are_identifiers

FLAGGED_SHARE = 0.02  # of the held-out documents
FEWEST_DOCUMENTS = 20  # to fit on
MOST_DOCUMENTS = 2400
COMMON_WORDS = 256
HASHED_WIDTH = 384
ORDINARY_SHARE = 0.8  # a text with this much of the common words is never flagged, however it orders them
WEIGHTS = {"known": 2, "style": 1, "distance": 1, "direction": 2}
WORD_SIGNS = 2  # the first of those, which need no encoder
# What is added to each covariance, in units of its mean variance.
SHRINKAGE = {"style": 0.5, "distance": 0.1, "direction": 0.1}
# A whole covariance of few documents gives their vectors away. So it keeps one axis for this many of them,
# and no axis that owes more than this share of its variance to one.
DOCUMENTS_PER_AXIS = 5
LARGEST_SHARE_OF_AXIS = 0.25


@dataclass(frozen=True)
class Familiarity:
    """It judges a text by its words, and by its encoder's vector if there is one. Fields are stored keys."""

    words: np.ndarray  # sorted hashes
    frequencies: np.ndarray  # [words]: the documents that hold each
    common: np.ndarray  # indices of the commonest words
    arrays: dict[str, np.ndarray] = field(default_factory=dict)  # each sign's centre and whitening matrix
    scales: np.ndarray = field(default_factory=lambda: np.ones(1))  # [signs]
    threshold: np.ndarray = field(default_factory=lambda: np.zeros(1))  # with all signs, and the words' alone

    @classmethod
    def fit(
        cls,
        tokens: pa.Table,
        vectors: np.ndarray | None,
        folds: np.ndarray,
        copy_sets: np.ndarray | None = None,
    ) -> Self | None:
        """Set the threshold out of fold. Return None if there are too few different documents.

        `vectors` are the encoder's, if the model has one. Of each set of copies, only the first row counts.
        """
        if copy_sets is None:
            copy_sets = NearCopies().document_ids([tokens])
        is_first = np.zeros(len(tokens), bool)
        is_first[np.unique(copy_sets, return_index=True)[1]] = True
        if is_first.sum() < FEWEST_DOCUMENTS or not np.ptp(folds[is_first]):
            return None

        def select(rows: np.ndarray) -> tuple[pa.Table, np.ndarray | None]:
            rows = rows & is_first
            return tokens.filter(rows), None if vectors is None else vectors[rows]

        by_fold = []
        for fold in np.unique(folds[is_first]):
            fold_signs, _ = cls._describe(*select(folds != fold))._signs(*select(folds == fold))
            by_fold.append(fold_signs)
        signs = np.concatenate(by_fold)
        scales = list(WEIGHTS.values())[: signs.shape[1]] / signs.std(0).clip(min=1e-3)
        sums = [signs @ scales, signs[:, :WORD_SIGNS] @ scales[:WORD_SIGNS]]
        threshold = np.quantile(sums, FLAGGED_SHARE, 1, method="weibull")

        # A fit on more documents would find everything more familiar, and the threshold would not suit it.
        largest_fold = np.bincount(folds[is_first]).argmax()
        return replace(cls._describe(*select(folds != largest_fold)), scales=scales, threshold=threshold)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Read the safetensors file that `to_bytes` wrote."""
        stored = safetensors.numpy.load(data)
        fields = {name: array for name, array in stored.items() if "." not in name}
        arrays = {name: array for name, array in stored.items() if "." in name}
        return cls(**fields, arrays=arrays)

    def to_bytes(self) -> bytes:
        """Write one safetensors file."""
        stored = {name: array for name, array in vars(self).items() if name != "arrays"}
        stored.update(self.arrays)
        return safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in stored.items()})

    def margins(self, tokens: pa.Table, vectors: np.ndarray | None) -> np.ndarray:
        """Return a number for each document, below 0 if it is unfamiliar. Without `vectors`, words tell."""
        signs, is_ordinary = self._signs(tokens, vectors)
        threshold = self.threshold[-1] if vectors is None else self.threshold[0]
        margins = signs @ self.scales[: signs.shape[1]] - threshold
        return np.where(is_ordinary, margins.clip(min=0), margins)

    def word_vectors(self, tokens: pa.Table) -> np.ndarray:
        """Return hashed TF-IDF rows of length 1, [documents, HASHED_WIDTH], for a model with no encoder."""
        counts, _ = self._count_known(tokens)
        hashes = self.words[counts.columns]
        rarity = (self.frequencies.max(initial=0) + 1) / self.frequencies[counts.columns]
        values = np.where(hashes >> 63, 1, -1) * (1 + np.log(counts.counts)) * np.log(rarity)
        vectors = np.zeros((len(tokens), HASHED_WIDTH))
        np.add.at(vectors, (counts.documents, hashes % HASHED_WIDTH), values)
        return _unit_length(vectors).astype(np.float32)

    @classmethod
    def _describe(cls, tokens: pa.Table, vectors: np.ndarray | None) -> Self:
        """Take the averages over these documents, of which none is a copy of another."""
        found = occurrences(tokens, 1)
        hashes, columns, totals = np.unique(found.hashes, return_inverse=True, return_counts=True)
        frequencies = np.bincount(Tally.of(found.documents, columns).columns, minlength=len(hashes))
        words, word_indices, _ = distinct_words(tokens)
        is_kept = frequencies > 1
        is_kept[columns[are_identifiers(words)[word_indices]]] = False
        common = np.argsort(-totals[is_kept], kind="stable")[:COMMON_WORDS]

        described = cls(hashes[is_kept], frequencies[is_kept], common)
        counts, _ = described._count_known(tokens)
        for name, rows in described._spaces(tokens, counts, vectors).items():
            described.arrays[f"{name}.centre"] = rows.mean(0)
            centred = described._centred(name, rows).astype(float)
            described.arrays[f"{name}.whitening"] = _whitening(centred, SHRINKAGE[name])
        return described

    def _signs(self, tokens: pa.Table, vectors: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Return the signs in the order of WEIGHTS, and whether each document is made of common words."""
        counts, n_distinct = self._count_known(tokens)
        # The first is the mean log frequency of its words, in which an unknown one counts as 0.
        logs = np.log(2 * self.frequencies[counts.columns] + 1)
        signs = [np.bincount(counts.documents, logs, len(tokens)) / n_distinct.clip(min=1)]
        spaces = self._spaces(tokens, counts, vectors)
        for name, rows in spaces.items():
            whitened = self._centred(name, rows) @ self.arrays[f"{name}.whitening"]
            signs.append(-np.log(np.square(whitened).sum(1) + 1e-6))  # Mahalanobis's distance
        return np.column_stack(signs), np.square(spaces["style"]).sum(1) >= ORDINARY_SHARE

    def _count_known(self, tokens: pa.Table) -> tuple[Tally, np.ndarray]:
        """Return a tally of the words that it knows, and each document's number of distinct words."""
        found = occurrences(tokens, 1)
        hashes, columns = np.unique(found.hashes, return_inverse=True)
        every = Tally.of(found.documents, columns)
        known, known_columns = look_up(hashes[every.columns], self.words)
        n_distinct = np.bincount(every.documents, minlength=len(tokens))
        return Tally(every.documents[known], known_columns, every.counts[known]), n_distinct

    def _spaces(self, tokens: pa.Table, counts: Tally, vectors: np.ndarray | None) -> dict[str, np.ndarray]:
        """Return the documents' coordinates for each sign that is a distance."""
        lengths = pc.list_value_length(tokens["words"]).to_numpy().clip(min=1)
        columns = np.full(len(self.words), -1)  # the words that are not common share a last column
        columns[self.common] = np.arange(len(self.common))
        common_counts = np.zeros((len(tokens), len(self.common) + 1))
        common_counts[counts.documents, columns[counts.columns]] = counts.counts
        spaces = {"style": np.sqrt(common_counts[:, :-1] / lengths[:, None])}
        if vectors is not None:
            spaces["distance"] = vectors
            spaces["direction"] = vectors
        return spaces

    def _centred(self, name: str, rows: np.ndarray) -> np.ndarray:
        centred = rows - self.arrays[f"{name}.centre"]
        return _unit_length(centred) if name == "direction" else centred


def _whitening(centred: np.ndarray, shrinkage: float) -> np.ndarray:
    """Return the inverse root of a covariance whose axes, but for the main ones, share one variance.

    The matrix is symmetric, so it shows nothing of the other axes.
    """
    n_documents, width = centred.shape
    if width == 0:
        return np.zeros((0, 0), np.float32)
    variances, axes = np.linalg.eigh(centred.T @ centred / n_documents)  # the smallest first
    variances = variances.clip(min=0)
    largest_parts = np.square(centred @ axes).max(0) / n_documents
    is_kept = largest_parts < LARGEST_SHARE_OF_AXIS * variances
    is_kept[: max(width - n_documents // DOCUMENTS_PER_AXIS, 0)] = False
    if not is_kept.all():
        variances[~is_kept] = variances[~is_kept].mean()
    deviations = np.sqrt(variances + shrinkage * variances.mean() + 1e-12)
    return ((axes / deviations) @ axes.T).astype(np.float32)


def _unit_length(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-9)
