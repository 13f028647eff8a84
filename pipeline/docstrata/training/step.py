"""One update of the weights."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from docstrata.config.sections import TrainSettings
from docstrata.models.network import Network
from docstrata.ragged.reference import ReferencePath
from docstrata.training.encoding import EncodedDocuments


class Stepper:
    """Runs training steps eagerly, on the network's device."""

    def __init__(self, network: Network, path: ReferencePath, settings: TrainSettings) -> None:
        self.network, self.path, self.settings = network, path, settings
        self.device = network.vectors.device
        self.parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
        self.optimizer = (
            torch.optim.Adam(self.parameters, settings.lr, fused=True)
            if settings.optimizer == "adam"
            else torch.optim.SGD(self.parameters, settings.lr, settings.momentum, fused=True)
        )

    def run(
        self, corpus: EncodedDocuments, labels: np.ndarray, weights: np.ndarray, batches: Iterable[np.ndarray]
    ) -> Iterable[Tensor]:
        """Train on each batch of document indices, and yield its mean loss without waiting for the device.

        `labels` and `weights` have an entry per document of the corpus.
        """
        self.network.train()
        for documents in batches:
            yield self.step(corpus, labels, weights, documents)

    def step(
        self, corpus: EncodedDocuments, labels: np.ndarray, weights: np.ndarray, documents: np.ndarray
    ) -> Tensor:
        self.optimizer.zero_grad()
        total = torch.zeros((), device=self.device)
        for part in corpus.within_budget(documents, self.settings.token_budget):
            logits = self.network(corpus.batch(part).to(self.device), self.path).logits
            targets = torch.from_numpy(labels[part]).to(self.device, non_blocking=True)
            shares = torch.from_numpy(weights[part] / len(documents)).to(logits, non_blocking=True)
            loss = functional.cross_entropy(logits, targets, reduction="none") @ shares
            loss.backward()
            total += loss.detach()
        self.update()
        return total

    def update(self) -> None:
        if self.settings.clip:
            torch.nn.utils.clip_grad_norm_(self.parameters, self.settings.clip)
        self.optimizer.step()


def make_stepper(network: Network, path: ReferencePath, settings: TrainSettings) -> Stepper:
    return Stepper(network, path, settings)
