"""Integrated gradients: how much of a prediction's log-odds each input gave."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from docstrata.models.extras import PARAGRAPHS
from docstrata.models.network import Network
from docstrata.ragged.batch import Batch
from docstrata.ragged.reference import ReferenceBackend

INTEGRATION_POINTS = 12


class Shares(NamedTuple):
    words: Tensor  # [tokens]
    paragraphs: Tensor  # [documents]
    # [documents, labels]: the log-odds' mean slope on the way. It turns a part of `added` into its share.
    slopes: Tensor


def integrated_gradients(
    network: Network, backend: ReferenceBackend, batch: Batch, classes: Tensor
) -> Tensor:
    """[tokens]: shares of each document's log-odds for its class, over that of all-zero word vectors."""
    return integrate([network], backend, batch, classes).words


def integrate(
    networks: Sequence[Network],
    backend: ReferenceBackend,
    batch: Batch,
    classes: Tensor,
    scale: float = 1.0,
    added: Tensor | float = 0.0,
    fixed: Tensor | float = 0.0,
) -> Shares:
    """For `scale` * the networks' mean logits + `added` + `fixed`, as all but `fixed` grows from zero."""
    for network in networks:
        network.eval()
        for module in network.modules():
            if isinstance(module, nn.RNNBase):
                module.train()  # cuDNN has no backward pass otherwise; these layers have no dropout
    with torch.no_grad():
        inputs = [network.read(batch).gather() for network in networks]
    paragraphs = batch.extras.get(PARAGRAPHS, inputs[0].new_zeros(len(classes), 0))
    inputs.append(paragraphs)
    totals = [each.new_zeros(len(each)) for each in inputs]
    slopes = paragraphs.new_zeros(len(classes), networks[0].output.out_features)
    nodes, weights = np.polynomial.legendre.leggauss(INTEGRATION_POINTS)
    for node, weight in zip(((nodes + 1) / 2).tolist(), (weights / 2).tolist(), strict=True):
        with torch.enable_grad():
            scaled = [(node * each).requires_grad_() for each in inputs]
            faded = replace(batch, extras=batch.extras | {PARAGRAPHS: scaled[-1]})
            each_logits = [
                network(faded, backend, rows).logits for network, rows in zip(networks, scaled, strict=False)
            ]
            logits = scale * torch.stack(each_logits).mean(0) + node * added + fixed
            *gradients, slope = torch.autograd.grad(
                log_odds(logits, classes).sum(), [*scaled, logits], materialize_grads=True
            )
        slopes += weight * slope
        for total, gradient, each in zip(totals, gradients, inputs, strict=True):
            total += weight * (gradient * each).sum(1)
    rows = torch.stack(totals[:-1]).sum(0)
    return Shares(
        rows.new_zeros(len(batch.words)).index_add(0, networks[0].row_words(batch), rows), totals[-1], slopes
    )


def log_odds(logits: Tensor, classes: Tensor) -> Tensor:
    """[documents]: of each one's class against all the others."""
    others = logits.scatter(1, classes[:, None], -torch.inf).logsumexp(1)
    return logits.gather(1, classes[:, None])[:, 0] - others
