"""The whole text, read through a pretrained transformer and a linear head."""

from collections.abc import Mapping
from typing import Self

import numpy as np
import pyarrow.compute as pc

from docstrata.members.base import Attribution, Fitted, Member, Setup, Task
from docstrata.members.encoder.head import Head, fit_head
from docstrata.members.encoder.reading import NAMES, Encoder, Spelling, spelt_out
from docstrata.members.inputs.documents import Documents, read_encodings
from docstrata.system.schemas import TRAIN, VALIDATION
from docstrata.system.storage import read_table

HEAD = "encoder_head.safetensors"


class EncoderMember(Member):
    source = "encoder"
    prediction_cost = 15.0
    uses_torch = False

    def __init__(self, encoder: Encoder, head: Head, is_tuned: bool = False) -> None:
        self.encoder, self.head, self.biases, self.is_tuned = encoder, head, head.biases, is_tuned

    @classmethod
    def fit(cls, task: Task) -> Fitted:
        """A stage of its own has encoded the documents, so that folds and seeds share that work."""
        encoder = Encoder.from_folder(task.work.data / "encoder", task.settings.encoder_pieces)
        vectors = read_encodings(task.work, task.parts.rows(TRAIN, VALIDATION))
        truth, folds = task.truth(TRAIN, VALIDATION), task.parts.folds()
        head, held_out = fit_head(vectors, truth, folds, stored_names(task), task.target)
        return Fitted(cls(encoder, head), held_out_scores=held_out)

    @classmethod
    def load(cls, files: Mapping[str, bytes], setup: Setup) -> Self:
        encoder = Encoder(files, setup.settings.encoder_pieces)
        return cls(encoder, Head.from_bytes(files[HEAD]), setup.settings.tune_encoder is True)

    def files(self) -> dict[str, bytes]:
        return self.encoder.files | {HEAD: self.head.to_bytes()}

    def scores(self, documents: Documents) -> np.ndarray:
        return self.head.scores(self.vectors(documents))

    def vectors(self, documents: Documents) -> np.ndarray:
        if documents.encodings is not None and not self.is_tuned:
            return documents.encodings
        return documents.once(self.encoder, lambda: self.encoder.vectors(documents.tokens))

    def readable(self, documents: Documents) -> np.ndarray:
        return pc.list_value_length(documents.tokens["words"]).to_numpy() > 0

    def attribution(self, documents: Documents) -> Attribution:
        self._shares(documents)  # first, since the same reading gives the vectors
        return super().attribution(documents)

    def token_scores(self, documents: Documents, directions: np.ndarray) -> np.ndarray:
        owners = pc.list_parent_indices(documents.tokens["words"].combine_chunks()).to_numpy()
        return np.einsum("ij,ij->i", self._shares(documents), directions[owners])

    def _shares(self, documents: Documents) -> np.ndarray:
        """[all tokens, labels]. The same reading gives the documents' vectors."""

        def read() -> np.ndarray:
            vectors, shares = zip(
                *self.encoder.on_threads(self._by_token, spelt_out(documents.tokens)), strict=True
            )
            documents.once(self.encoder, lambda: np.array(vectors))
            return np.fromiter(shares, object, len(shares))

        return np.concatenate(documents.once((self, "by token"), read).tolist())

    def _by_token(self, spelling: Spelling) -> tuple[np.ndarray, np.ndarray]:
        """A document's vector is a sum of its pieces' states, so its scores split exactly among them.

        What all the states have in common goes equally to each word that was read. If it went to each
        piece, an address or any other long word would seem to matter most.
        """
        first, weights, pushes = len(self.encoder.card.opening), self.head.weights, []
        total, shares = np.zeros(len(weights), np.float32), np.zeros((len(spelling.ends), weights.shape[1]))
        if not (windows := self.encoder.windows(spelling.text)):
            return total, shares
        for window in windows:
            states = self.encoder.states(window.pieces)
            total += states.sum(0)
            pushes.append(states[first : first + len(window.ends)] @ weights)
        vector, by_piece = total / (length := np.linalg.norm(total)), np.concatenate(pushes) / length
        tokens = np.searchsorted(spelling.ends, np.concatenate([window.ends for window in windows]))
        np.add.at(shares, tokens, by_piece - by_piece.mean(0))
        read = np.unique(tokens)
        shares[read] += (vector - self.head.centre) @ weights / len(read)
        return vector, shares


def stored_names(task: Task) -> np.ndarray:
    """[labels, width]: the frozen encoder's vectors of the labels' names."""
    by_label = dict(zip(*read_table(task.work.data / "encoder" / NAMES).to_pydict().values(), strict=True))
    return np.array([by_label[label] for label in task.target.labels])
