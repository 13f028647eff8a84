"""The targets' losses, apart from them so that a target needs no torch to predict."""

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
