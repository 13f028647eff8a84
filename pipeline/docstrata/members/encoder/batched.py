"""Read many windows at once with torch, in half precision on a GPU."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from docstrata.members.encoder.export import LastStates


def summed_states(model: LastStates, windows: Sequence[np.ndarray], precision: torch.dtype | None) -> Tensor:
    """[windows, width]. With no `precision`, the arithmetic is that of the weights."""
    device, tensors = model.model.device, list(map(torch.from_numpy, windows))
    pieces = nn.utils.rnn.pad_sequence(tensors, True, model.model.config.pad_token_id or 0).to(device)
    mask = nn.utils.rnn.pad_sequence(list(map(torch.ones_like, tensors)), True).to(device)
    with torch.autocast(device.type, precision, precision is not None):
        states = model(pieces, attention_mask=mask)
    return (states.float() * mask[..., None]).sum(1)
