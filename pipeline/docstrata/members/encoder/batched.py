"""Read many windows at once with torch, in half precision on a GPU."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from docstrata.members.encoder.export import LastStates


def summed_states(model: LastStates, windows: Sequence[np.ndarray], precision: torch.dtype | None) -> Tensor:
    """Sum each window's states, as [windows, width]. With no `precision`, the arithmetic is the weights'."""
    device = model.model.device
    padding = model.model.config.pad_token_id or 0
    tensors = [torch.from_numpy(window) for window in windows]
    pieces = pad_sequence(tensors, batch_first=True, padding_value=padding).to(device)
    mask = pad_sequence([torch.ones_like(tensor) for tensor in tensors], batch_first=True).to(device)
    with torch.autocast(device.type, precision, enabled=precision is not None):
        states = model(pieces, attention_mask=mask)
    return (states.float() * mask[..., None]).sum(1)
