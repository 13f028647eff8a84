"""The networks' part in integrated gradients: what their inputs gave as they grew from zero."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import nn

from docstrata.members.base import Attribution, Contributions
from docstrata.members.inputs.extras import PARAGRAPHS
from docstrata.members.network.layers.network import Network
from docstrata.ragged.batch import Batch
from docstrata.ragged.reference import ReferenceBackend


class NetworkAttribution(Attribution):
    is_linear = False

    @torch.no_grad()
    def __init__(self, networks: Sequence[Network], backend: ReferenceBackend, batch: Batch) -> None:
        self.networks, self.backend, self.batch = networks, backend, batch
        outputs = zip(*(network.eval()(batch, backend) for network in networks), strict=True)
        means: list[Any] = [
            None if each[0] is None else torch.stack(each).mean(0).cpu().numpy() for each in outputs
        ]
        self.scores, *self.attention = means
        for module in (module for network in networks for module in network.modules()):
            if isinstance(module, nn.RNNBase):
                module.train()  # cuDNN has no backward pass otherwise; these layers have no dropout
        vectors = [network.read(batch).gather() for network in networks]
        self.inputs = [*vectors, batch.extras.get(PARAGRAPHS, vectors[0].new_zeros(len(batch.documents), 0))]
        self.totals = [each.new_zeros(len(each)) for each in self.inputs]

    @torch.enable_grad()
    def faded(self, share: float) -> np.ndarray:
        self.scaled = [(share * each).requires_grad_() for each in self.inputs]
        batch = replace(self.batch, extras=self.batch.extras | {PARAGRAPHS: self.scaled[-1]})
        pairs = zip(self.networks, self.scaled, strict=False)
        self.logits = torch.stack(
            [network(batch, self.backend, rows).logits for network, rows in pairs]
        ).mean(0)
        return self.logits.detach().cpu().numpy()

    def add(self, slopes: np.ndarray) -> None:
        outer = self.logits.new_tensor(slopes)
        gradients = torch.autograd.grad(self.logits, self.scaled, outer, materialize_grads=True)
        for total, gradient, each in zip(self.totals, gradients, self.inputs, strict=True):
            total += (gradient * each).sum(1)

    def contributions(self) -> Contributions:
        network, batch, rows = (
            self.networks[0],
            self.batch,
            torch.stack(self.totals[:-1]).sum(0).cpu().numpy(),
        )
        words = np.bincount(network.row_words(batch).cpu(), rows, len(batch.words))
        sources = {"network": np.bincount(network.row_documents(batch).cpu(), rows, len(batch.documents))}
        if network.settings.paragraph_vector:
            sources["paragraph_vector"] = self.totals[-1].cpu().numpy()
        return Contributions(words, sources, *self.attention)
