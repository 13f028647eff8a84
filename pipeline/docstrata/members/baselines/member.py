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
    """It scores documents with one of the linear recipes of `config.baselines`."""

    source = "ngrams"  # the only features that it can explain
    learns_balance = True
    reads_vocabulary = True

    def __init__(
        self, linear: LinearModel, vocabulary: Vocabulary, paragraphs: ParagraphVectors | None
    ) -> None:
        self.linear = linear
        self.vocabulary = vocabulary
        self.paragraphs = paragraphs
        self.biases = linear.coefficients.biases
        self.can_explain = isinstance(linear.features, WordNgrams)

    @classmethod
    def fit(cls, task: Task) -> Fitted:
        """Fit the recipe that the settings name. The history records what validation chose."""
        from docstrata.members.baselines.recipes import fit_recipe  # scikit-learn is slow to import

        linear, chosen = fit_recipe(task)
        member = cls(linear, task.vocabulary, task.paragraphs(task.stored))
        return Fitted(member, history={"chosen": chosen})

    @classmethod
    def load(cls, files: Mapping[str, bytes], setup: Setup) -> Self:
        """Read the member from a model folder's files."""
        linear = LinearModel.from_bytes(files[WEIGHTS])
        return cls(linear, setup.vocabulary, setup.paragraphs(files.__getitem__))

    def files(self) -> dict[str, bytes]:
        """Return the weights, and the model of paragraph vectors if it reads those."""
        files = {WEIGHTS: self.linear.to_bytes()}
        if self.paragraphs is not None:
            files[PARAGRAPHS] = self.paragraphs.to_bytes()
        return files

    def scores(self, documents: Documents) -> np.ndarray:
        """Score each document, [documents, outputs]."""
        if self.paragraphs is None:
            return self.linear.scores(documents.tokens, self.vocabulary)
        return self.linear.coefficients.scores(documents.paragraph_vectors(self.paragraphs))

    def token_scores(self, documents: Documents, directions: np.ndarray) -> np.ndarray:
        """Share each n-gram's score among its words."""
        features = self.linear.features
        assert isinstance(features, WordNgrams)
        return features.token_scores(documents.tokens, self.linear.coefficients.weights, directions)
