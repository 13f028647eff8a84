"""Read words, units and trees through the papers' layers, as one member of a stack."""

from collections.abc import Mapping
from typing import Self

import numpy as np
import safetensors.torch

from docstrata.members.base import PARAGRAPHS, WEIGHTS, Fitted, Member, Setup, Task
from docstrata.members.custom_code import has_changed
from docstrata.members.inputs.documents import Documents
from docstrata.members.inputs.encoding import EncodedDocuments
from docstrata.members.inputs.extras import PIECES, SUBWORD_VECTORS, TRANSFORMED
from docstrata.members.network.attribution import NetworkAttribution
from docstrata.members.network.custom_composer import SHIPPED_DEFINITIONS, composer_source
from docstrata.members.network.extras import unknown_word_vectors, word_pieces
from docstrata.members.network.layers.ensembles import ensemble_weights, load_ensemble
from docstrata.members.network.layers.network import Network
from docstrata.members.network.scoring import mean_logits, predict_outputs
from docstrata.ragged.backends import choose_backend, guarding_gpu
from docstrata.system.errors import UserError
from docstrata.text.paragraphs import ParagraphVectors
from docstrata.text.subwords import Subwords
from docstrata.text.vocabulary import Vocabulary

SUBWORDS = "subwords.safetensors"
COMPOSER = "composer.txt"  # the code of a project's composer
# These limits on explaining are in words, and the networks share them.
# Gradients take about 15 kB a word, or 200 kB with a transformer.
TOKEN_BUDGET = 15_000
LONGEST_EXPLAINED = 100_000
TRANSFORMER_TOKEN_BUDGET = 1000
TRANSFORMER_LONGEST_EXPLAINED = 10_000
TRANSFORMER_EXPLANATION_COST = 20  # it runs forwards and backwards at each point of the integral


class NetworkMember(Member):
    """This member scores a document by the mean of its networks' logits."""

    prediction_cost = 2.0  # with its parser
    learns_balance = True
    reads_vocabulary = True
    reads_trees = True
    trains_in_epochs = True

    def __init__(
        self,
        networks: list[Network],
        vocabulary: Vocabulary,
        subwords: Subwords | None,
        paragraphs: ParagraphVectors | None,
    ) -> None:
        first = networks[0]
        self.networks = networks
        self.vocabulary = vocabulary
        self.subwords = subwords
        self.paragraphs = paragraphs
        self.device = first.vectors.device
        self.transformer = first.transformer
        self.backend = choose_backend(self.device)
        self.composer_source = composer_source(first)
        self.can_explain = first.settings.units != "characters"
        if self.transformer is None:
            self.explanation_cost = len(networks)
            self.explained_at_once = TOKEN_BUDGET // len(networks)
            self.longest_explained = LONGEST_EXPLAINED // len(networks)
        else:
            self.explanation_cost = TRANSFORMER_EXPLANATION_COST * len(networks)
            self.explained_at_once = TRANSFORMER_TOKEN_BUDGET // len(networks)
            self.longest_explained = TRANSFORMER_LONGEST_EXPLAINED // len(networks)

    @classmethod
    @guarding_gpu()
    def fit(cls, task: Task) -> Fitted:
        """Train the networks on the training part, and keep each one's best epoch on the validation part."""
        from docstrata.members.network import fitting  # prediction imports nothing of training

        with fitting.untrained(task) as (networks, subwords):
            member = cls(networks, task.vocabulary, subwords, task.paragraphs(task.stored))
            validation_scores, prior_weight, history = fitting.train(networks, member.inputs, task)
        return Fitted(member, validation_scores, prior_weight, history)

    @classmethod
    def load(cls, files: Mapping[str, bytes], setup: Setup) -> Self:
        """Rebuild the member from a model's files. Refuse it if a project's composer has changed."""
        settings = setup.settings
        weights = safetensors.torch.load(files[WEIGHTS])
        try:
            networks = load_ensemble(weights, settings, len(setup.target.labels), files, setup.device)
        except RuntimeError:  # the weights do not fit the layers
            if COMPOSER not in files:
                raise
            raise _changed_composer(settings.composer) from None
        subwords = None
        if settings.subword_vectors:
            subwords = Subwords.from_bytes(files[SUBWORDS])
        member = cls(networks, setup.vocabulary, subwords, setup.paragraphs(files.__getitem__))
        if COMPOSER in files:
            if has_changed(files[COMPOSER], member.composer_source or b"", SHIPPED_DEFINITIONS):
                raise _changed_composer(settings.composer)
            member.composer_source = files[COMPOSER]  # so that saving it again gives the same files
        return member

    def files(self) -> dict[str, bytes]:
        """Return the weights, and whatever else the networks need in order to read a text."""
        files = {WEIGHTS: safetensors.torch.save(ensemble_weights(self.networks))}
        if self.subwords is not None:
            files[SUBWORDS] = self.subwords.to_bytes()
        if self.paragraphs is not None:
            files[PARAGRAPHS] = self.paragraphs.to_bytes()
        if self.composer_source:
            files[COMPOSER] = self.composer_source
        if self.transformer is not None:
            files.update(self.transformer.files())
        return files

    def inputs(self, documents: Documents) -> EncodedDocuments:
        """Return the documents' words and units, after adding any extras that the networks need."""
        corpus = documents.encoded
        extras = corpus.extras
        if self.subwords is not None and SUBWORD_VECTORS not in extras:
            extras.update(unknown_word_vectors(documents.tokens, corpus, self.vocabulary, self.subwords))
        if self.paragraphs is not None:
            documents.paragraph_vectors(self.paragraphs)
        if self.transformer is not None and PIECES not in extras and TRANSFORMED not in extras:
            extras.update(word_pieces(documents.tokens, corpus, self.transformer.pieces))
        return corpus

    def readable(self, documents: Documents) -> np.ndarray:
        """Tell which documents hold a word to read. Subwords and transformers read unknown words too."""
        return self.inputs(documents).readable()

    @guarding_gpu()
    def scores(self, documents: Documents) -> np.ndarray:
        """Return the networks' mean logits, [documents, labels]."""
        return mean_logits(self.networks, self.backend, self.inputs(documents), np.arange(len(documents)))

    def word_vectors(self) -> np.ndarray | None:
        """Return the first network's. One that reads characters or a transformer's states has none."""
        if self.transformer is not None or not self.can_explain:
            return None
        return self.networks[0].vectors.detach().cpu().numpy()

    @guarding_gpu()
    def word_attention(self, documents: Documents) -> np.ndarray | None:
        """Return the first network's weights within each unit, if it pools its words by attention."""
        network = self.networks[0]
        if network.settings.pooling != "attention":
            return None
        outputs = predict_outputs(network, self.backend, self.inputs(documents), np.arange(len(documents)))
        weights = [output.word_weights.cpu() for output in outputs if output.word_weights is not None]
        return np.concatenate([np.empty(0), *weights])

    @guarding_gpu()
    def attribution(self, documents: Documents) -> NetworkAttribution:
        """Start integrated gradients on the documents, as one batch."""
        batch = self.inputs(documents).batch(np.arange(len(documents)))
        return NetworkAttribution(self.networks, self.backend, batch.to(self.device))


def _changed_composer(name: str) -> UserError:
    return UserError(
        f"the composer {name!r} has changed since this model was trained; "
        f"restore the code that {COMPOSER} in the model folder holds, or train the model again"
    )
