"""Compute the noise of adversarial training (Miyato et al., 2017)."""

import torch
from torch import Tensor

# A gradient is scaled up by this, since its squares underflow on a document that is already well learned.
UPSCALE = 2.0**30


def worst_noise(gradient: Tensor, owners: Tensor, n_documents: int, norm: float | Tensor) -> Tensor:
    """Return noise along the loss's gradient, with this Euclidean norm in each document.

    `gradient` is [rows, width], and `owners` gives each row's document.
    """
    lengths = document_norms(gradient * UPSCALE, owners, n_documents)
    scales = torch.where(lengths > 0, norm * UPSCALE / lengths, 0).clamp(max=1e30)
    return gradient * scales[owners, None]


def document_norms(rows: Tensor, owners: Tensor, n_documents: int) -> Tensor:
    """Return the Euclidean norm of all the rows of each document."""
    # This avoids index_add, whose sums on a GPU are atomic, so that their rounding differs from run to run.
    owners, order = owners.sort(stable=True)
    squares = torch.linalg.vector_norm(rows, dim=1).square()[order]
    offsets = torch.searchsorted(owners, torch.arange(n_documents + 1, device=owners.device))
    # `unsafe` skips checks that would wait for the device.
    return torch.segment_reduce(squares, "sum", offsets=offsets, unsafe=True).sqrt()
