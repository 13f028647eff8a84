"""Words and phrases, read through linear models."""

from collections.abc import Mapping
from typing import Self

import numpy as np
import safetensors.numpy

from docstrata.members.base import Fitted, Member, Setup, Task
from docstrata.members.inputs.documents import Documents
from docstrata.members.ngrams.model import NgramModel

NGRAMS, HELD_OUT = "ngrams.safetensors", "ngram_scores.safetensors"


class NgramMember(Member):
    source = "ngrams"
    uses_torch = False

    def __init__(self, ngrams: NgramModel) -> None:
        self.ngrams, self.biases = ngrams, ngrams.biases

    @classmethod
    def fit(cls, task: Task) -> Fitted:
        """A stage of its own has done the work, so that seeds and networks share it."""
        held_out = safetensors.numpy.load(task.stored(HELD_OUT)).get("scores")
        return Fitted(cls(NgramModel.from_bytes(task.stored(NGRAMS))), held_out_scores=held_out)

    @classmethod
    def load(cls, files: Mapping[str, bytes], setup: Setup) -> Self:
        return cls(NgramModel.from_bytes(files[NGRAMS]))

    def files(self) -> dict[str, bytes]:
        return {NGRAMS: self.ngrams.to_bytes()}

    def scores(self, documents: Documents) -> np.ndarray:
        return self.ngrams.scores([documents.tokens])

    def token_scores(self, documents: Documents, directions: np.ndarray) -> np.ndarray:
        return self.ngrams.token_scores(documents.tokens, directions)
