"""Compute the networks' part in integrated gradients: what their inputs gave as they grew from zero."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from docstrata.members.base import Attribution, Contributions
from docstrata.members.inputs.extras import PARAGRAPHS
from docstrata.members.network.layers.network import Network
from docstrata.ragged.backends import guarding_gpu
from docstrata.ragged.batch import Batch
from docstrata.ragged.gpu.checked import fall_back
from docstrata.ragged.gpu.launch import KernelError
from docstrata.ragged.reference import ReferenceBackend


class NetworkAttribution(Attribution):
    """This sums gradient times input along the path, for each row that the networks read."""

    is_linear = False

    @torch.no_grad()
    def __init__(self, networks: Sequence[Network], backend: ReferenceBackend, batch: Batch) -> None:
        self.networks = networks
        self.backend = backend
        self.batch = batch
        outputs = [network.eval()(batch, backend) for network in networks]
        self.scores = _mean([output.logits for output in outputs])
        self.word_weights = _mean_attention([output.word_weights for output in outputs])
        self.unit_weights = _mean_attention([output.unit_weights for output in outputs])
        self.link_weights = _mean_attention([output.link_weights for output in outputs])

        for network in networks:
            for module in network.modules():
                if isinstance(module, nn.RNNBase):
                    module.train()  # cuDNN has no backward pass otherwise; these layers have no dropout

        # The inputs are each network's rows, and last the paragraph vectors, which the networks share.
        self.inputs = [network.read(batch).gather() for network in networks]
        no_paragraphs = self.inputs[0].new_zeros(len(batch.documents), 0)
        self.inputs.append(batch.extras.get(PARAGRAPHS, no_paragraphs))
        self.totals = [rows.new_zeros(len(rows)) for rows in self.inputs]

    @guarding_gpu()
    @torch.enable_grad()
    def faded(self, share: float) -> np.ndarray:
        """Return the mean logits when this share of the input is left, and keep their graph for `add`."""
        self.share = share
        self.scaled = [(share * rows).requires_grad_() for rows in self.inputs]
        *vectors, paragraphs = self.scaled
        batch = replace(self.batch, extras=self.batch.extras | {PARAGRAPHS: paragraphs})
        pairs = zip(self.networks, vectors, strict=True)
        logits = [network(batch, self.backend, rows).logits for network, rows in pairs]
        self.logits = torch.stack(logits).mean(0)
        return self.logits.detach().cpu().numpy()

    @guarding_gpu()
    def add(self, slopes: np.ndarray) -> None:
        """Count in the gradient of `slopes` times the logits that `faded` gave last."""
        try:
            gradients = self._gradients(slopes)
        except KernelError as failure:
            self.backend = fall_back(f"a backward pass raised {failure}")
            self.faded(self.share)
            gradients = self._gradients(slopes)
        for total, gradient, rows in zip(self.totals, gradients, self.inputs, strict=True):
            total += (gradient * rows).sum(1)

    def _gradients(self, slopes: np.ndarray) -> tuple[Tensor, ...]:
        d_logits = self.logits.new_tensor(slopes)
        return torch.autograd.grad(self.logits, self.scaled, d_logits, materialize_grads=True)

    @guarding_gpu()
    def contributions(self) -> Contributions:
        """Add up the rows' totals by word and by document."""
        network = self.networks[0]
        batch = self.batch
        *by_network, by_paragraph = self.totals
        by_row = torch.stack(by_network).sum(0).cpu().numpy()
        words = np.bincount(network.row_words(batch).cpu(), by_row, len(batch.words))
        sources = {"network": np.bincount(network.row_documents(batch).cpu(), by_row, len(batch.documents))}
        if network.settings.paragraph_vector:
            sources["paragraph_vector"] = by_paragraph.cpu().numpy()
        return Contributions(words, sources, self.word_weights, self.unit_weights, self.link_weights)


def _mean(by_network: list[Tensor]) -> np.ndarray:
    return torch.stack(by_network).mean(0).cpu().numpy()


def _mean_attention(by_network: list[Tensor | None]) -> np.ndarray | None:
    weights = [tensor for tensor in by_network if tensor is not None]
    if not weights:
        return None
    return _mean(weights)
