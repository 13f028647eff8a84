"""What a step minimises: cross-entropy, for ratings an ordinal term, and the same under attack."""

import torch
from torch import Tensor
from torch.nn import functional


def document_losses(logits: Tensor, targets: Tensor, ordinal: bool) -> Tensor:
    """[documents]. The ordinal term is the log loss of "is the rating above k?" summed over k."""
    losses = functional.cross_entropy(logits, targets, reduction="none")
    if not ordinal:
        return losses
    logs = logits.log_softmax(1)
    at_most, above = logs.logcumsumexp(1)[:, :-1], logs.flip(1).logcumsumexp(1).flip(1)[:, 1:]
    is_above = targets[:, None] > torch.arange(above.shape[1], device=targets.device)
    return (losses - torch.where(is_above, above, at_most).sum(1)) / 2


def worst_noise(gradient: Tensor, owners: Tensor, n_documents: int, norm: float) -> Tensor:
    """Along the loss's gradient, with this Euclidean norm in each document (Miyato et al., 2017).

    gradient: [rows, width]; owners: [rows], each one's document.
    """
    # Scaled up, since the squares underflow on a document that is already well learned.
    squares = torch.linalg.vector_norm(gradient * 2.0**30, dim=1).square()
    lengths = squares.new_zeros(n_documents).index_add(0, owners, squares).sqrt()
    scales = torch.where(lengths > 0, norm * 2.0**30 / lengths, 0).clamp(max=1e30)
    return gradient * scales[owners, None]
