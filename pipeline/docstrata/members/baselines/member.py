"""A linear baseline, as the only member of its stack."""

from collections.abc import Mapping
from typing import Self

import numpy as np

from docstrata.members.base import PARAGRAPHS, WEIGHTS, Fitted, Member, Setup, Task
from docstrata.members.baselines.features import WordNgrams
from docstrata.members.baselines.linear import LinearModel
from docstrata.members.inputs.documents import Documents
from docstrata.text.paragraphs import ParagraphVectors
from docstrata.text.vocabulary import Vocabulary


class LinearMember(Member):
    source = "ngrams"  # the only features that it can explain

    def __init__(
        self, linear: LinearModel, vocabulary: Vocabulary, paragraphs: ParagraphVectors | None
    ) -> None:
        self.linear, self.vocabulary, self.paragraphs = linear, vocabulary, paragraphs
        self.biases, self.can_explain = linear.biases, isinstance(linear.features, WordNgrams)

    @classmethod
    def fit(cls, task: Task) -> Fitted:
        from docstrata.members.baselines.recipes import fit_recipe  # scikit-learn is slow to import

        linear, chosen = fit_recipe(task)
        member = cls(linear, task.vocabulary, task.paragraphs(task.stored))
        return Fitted(member, history={"chosen": chosen})

    @classmethod
    def load(cls, files: Mapping[str, bytes], setup: Setup) -> Self:
        return cls(
            LinearModel.from_bytes(files[WEIGHTS]), setup.vocabulary, setup.paragraphs(files.__getitem__)
        )

    def files(self) -> dict[str, bytes]:
        files = {WEIGHTS: self.linear.to_bytes()}
        return files | ({PARAGRAPHS: self.paragraphs.to_bytes()} if self.paragraphs else {})

    def scores(self, documents: Documents) -> np.ndarray:
        if self.paragraphs is None:
            return self.linear.scores(documents.tokens, self.vocabulary)
        return documents.paragraph_vectors(self.paragraphs) @ self.linear.weights + self.biases

    def token_scores(self, documents: Documents, directions: np.ndarray) -> np.ndarray:
        assert isinstance(self.linear.features, WordNgrams)
        return self.linear.features.token_scores(documents.tokens, self.linear.weights, directions)
