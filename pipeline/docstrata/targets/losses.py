"""These losses stand apart from their targets, so that a target needs no torch to predict."""

import torch
from torch import Tensor
from torch.nn import functional


def document_losses(logits: Tensor, targets: Tensor, ordinal: bool) -> Tensor:
    """Return each document's cross-entropy.

    With `ordinal`, it is averaged with the log loss of "is the rating above k?", summed over k.
    """
    losses = functional.cross_entropy(logits, targets, reduction="none")
    if not ordinal:
        return losses
    log_probabilities = logits.log_softmax(1)
    # These three are [documents, ratings - 1], with a column for each k.
    log_at_most = log_probabilities.logcumsumexp(1)[:, :-1]
    log_above = log_probabilities.flip(1).logcumsumexp(1).flip(1)[:, 1:]
    is_above = targets[:, None] > torch.arange(log_above.shape[1], device=targets.device)
    return (losses - torch.where(is_above, log_above, log_at_most).sum(1)) / 2
