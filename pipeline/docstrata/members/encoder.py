"""The whole text, read through a pretrained transformer and a linear head."""

from collections.abc import Mapping
from typing import Self

import numpy as np
import pyarrow.compute as pc

from docstrata.encoder.reading import NAMES, Encoder, Spelling, spelt_out
from docstrata.inputs.documents import Documents, read_encodings
from docstrata.members.base import Fitted, Member, Setup, Task
from docstrata.members.head import Head, fit_head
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

    def token_scores(self, documents: Documents, directions: np.ndarray) -> np.ndarray:
        axes = directions @ self.head.weights.T  # [documents, width]
        return np.concatenate(self.encoder.on_threads(self._by_token, spelt_out(documents.tokens), axes))

    def _by_token(self, spelling: Spelling, axis: np.ndarray) -> np.ndarray:
        """A document's vector is a sum of its pieces' states, so its score splits exactly among them.

        What all the states have in common goes equally to each word that was read. If it went to each
        piece, an address or any other long word would seem to matter most.
        """
        if not (windows := self.encoder.windows(spelling.text)):
            return np.zeros(len(spelling.ends))
        first, total, pushes = len(self.encoder.card.opening), np.zeros(len(axis)), []
        for window in windows:
            states = self.encoder.states(window.pieces)
            total += states.sum(0)
            pushes.append(states[first : first + len(window.ends)] @ axis)
        length = np.linalg.norm(total)
        by_piece, score = np.concatenate(pushes) / length, (total / length - self.head.centre) @ axis
        tokens = np.searchsorted(spelling.ends, np.concatenate([window.ends for window in windows]))
        shares, read = np.bincount(tokens, by_piece - by_piece.mean(), len(spelling.ends)), np.unique(tokens)
        shares[read] += score / len(read)
        return shares


def stored_names(task: Task) -> np.ndarray:
    """[labels, width]: the frozen encoder's vectors of the labels' names."""
    by_label = dict(zip(*read_table(task.work.data / "encoder" / NAMES).to_pydict().values(), strict=True))
    return np.array([by_label[label] for label in task.target.labels])
