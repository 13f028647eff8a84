"""Words, units and trees, read through the papers' layers."""

from collections.abc import Mapping
from typing import Self

import numpy as np
import safetensors.torch

from docstrata.members.base import PARAGRAPHS, WEIGHTS, Fitted, Member, Setup, Task
from docstrata.members.inputs.documents import Documents
from docstrata.members.inputs.encoding import EncodedDocuments
from docstrata.members.inputs.extras import PIECES, SUBWORD_VECTORS, TRANSFORMED
from docstrata.members.network.attribution import NetworkAttribution
from docstrata.members.network.custom_composer import composer_source, has_changed
from docstrata.members.network.extras import unknown_word_vectors, word_pieces
from docstrata.members.network.layers.ensembles import ensemble_weights, load_ensemble
from docstrata.members.network.layers.network import Network
from docstrata.members.network.scoring import predict_logits
from docstrata.ragged.backends import choose_backend
from docstrata.system.errors import UserError
from docstrata.text.paragraphs import ParagraphVectors
from docstrata.text.subwords import Subwords
from docstrata.text.vocabulary import Vocabulary

SUBWORDS = "subwords.safetensors"
COMPOSER = "composer.txt"  # the source of a project's own composer. It is compared, and never run.
# In words, shared among the networks. Gradients take about 15 kB a word, or 200 kB with a transformer.
TOKEN_BUDGET, TRANSFORMER_TOKEN_BUDGET = 15_000, 1000
LONGEST_EXPLAINED, TRANSFORMER_LONGEST_EXPLAINED = 100_000, 10_000


class NetworkMember(Member):
    """Its scores are the mean of its networks' logits."""

    prediction_cost = 2.0  # with its parser

    def __init__(
        self,
        networks: list[Network],
        vocabulary: Vocabulary,
        subwords: Subwords | None,
        paragraphs: ParagraphVectors | None,
    ) -> None:
        self.networks, self.vocabulary = networks, vocabulary
        self.subwords, self.paragraphs = subwords, paragraphs
        self.device, self.transformer = networks[0].vectors.device, networks[0].transformer
        self.backend, self.composer_source = choose_backend(self.device), composer_source(networks[0])
        self.can_explain = networks[0].settings.units != "characters"
        heavy, shared = self.transformer is not None, len(networks)
        self.explained_at_once = (TRANSFORMER_TOKEN_BUDGET if heavy else TOKEN_BUDGET) // shared
        self.longest_explained = (TRANSFORMER_LONGEST_EXPLAINED if heavy else LONGEST_EXPLAINED) // shared

    @classmethod
    def fit(cls, task: Task) -> Fitted:
        from docstrata.members.network import fitting  # prediction imports nothing of training

        with fitting.untrained(task) as (networks, subwords):
            member = cls(networks, task.vocabulary, subwords, task.paragraphs(task.stored))
            return Fitted(member, *fitting.train(networks, member.inputs, task))

    @classmethod
    def load(cls, files: Mapping[str, bytes], setup: Setup) -> Self:
        settings, weights = setup.settings, safetensors.torch.load(files[WEIGHTS])
        try:
            networks = load_ensemble(
                weights,
                settings,
                len(setup.target.labels),
                files if settings.transformer else None,
                setup.device,
            )
        except RuntimeError:
            if COMPOSER not in files:
                raise
            raise _changed_composer(settings.composer) from None
        subwords = Subwords.from_bytes(files[SUBWORDS]) if settings.subword_vectors else None
        member = cls(networks, setup.vocabulary, subwords, setup.paragraphs(files.__getitem__))
        if COMPOSER in files:
            if has_changed(files[COMPOSER], member.composer_source or b""):
                raise _changed_composer(settings.composer)
            member.composer_source = files[COMPOSER]  # so that saving it again gives the same files
        return member

    def files(self) -> dict[str, bytes]:
        files = {WEIGHTS: safetensors.torch.save(ensemble_weights(self.networks))}
        for name, part in ((SUBWORDS, self.subwords), (PARAGRAPHS, self.paragraphs)):
            if part is not None:
                files[name] = part.to_bytes()
        if self.composer_source:
            files[COMPOSER] = self.composer_source
        return files | ({} if self.transformer is None else self.transformer.files())

    def inputs(self, documents: Documents) -> EncodedDocuments:
        """With whatever else the networks read, and the documents do not yet hold."""
        tokens, encoded = documents.tokens, documents.encoded
        if self.subwords is not None and SUBWORD_VECTORS not in encoded.extras:
            encoded.extras |= unknown_word_vectors(tokens, encoded, self.vocabulary, self.subwords)
        if self.paragraphs is not None:
            documents.paragraph_vectors(self.paragraphs)
        if self.transformer is not None and not encoded.extras.keys() & {PIECES, TRANSFORMED}:
            encoded.extras |= word_pieces(tokens, encoded, self.transformer.pieces)
        return encoded

    def readable(self, documents: Documents) -> np.ndarray:
        return self.inputs(documents).readable()

    def scores(self, documents: Documents) -> np.ndarray:
        inputs, rows = self.inputs(documents), np.arange(len(documents))
        return np.mean([predict_logits(each, self.backend, inputs, rows) for each in self.networks], 0)

    def attribution(self, documents: Documents) -> NetworkAttribution:
        batch = self.inputs(documents).batch(np.arange(len(documents)))
        return NetworkAttribution(self.networks, self.backend, batch.to(self.device))


def _changed_composer(name: str) -> UserError:
    return UserError(
        f"the composer {name!r} has changed since this model was trained; "
        f"restore the code that {COMPOSER} in the model folder holds, or train the model again"
    )
