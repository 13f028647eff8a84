"""The noise of adversarial training."""

import torch
from torch import Tensor


def worst_noise(gradient: Tensor, owners: Tensor, n_documents: int, norm: float | Tensor) -> Tensor:
    """Along the loss's gradient, with this Euclidean norm in each document (Miyato et al., 2017).

    gradient: [rows, width]; owners: [rows], each one's document.
    """
    # Scaled up, since the squares underflow on a document that is already well learned.
    lengths = document_norms(gradient * 2.0**30, owners, n_documents)
    scales = torch.where(lengths > 0, norm * 2.0**30 / lengths, 0).clamp(max=1e30)
    return gradient * scales[owners, None]


def document_norms(rows: Tensor, owners: Tensor, n_documents: int) -> Tensor:
    # Not index_add: on a GPU its sums are atomic, so their order and rounding differ from run to run.
    owners, order = owners.sort(stable=True)
    squares = torch.linalg.vector_norm(rows, dim=1).square()[order]
    offsets = torch.searchsorted(owners, torch.arange(n_documents + 1, device=owners.device))
    # `unsafe` skips checks that would wait for the device.
    return torch.segment_reduce(squares, "sum", offsets=offsets, unsafe=True).sqrt()
