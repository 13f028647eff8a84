"""Read many windows at once with torch, in half precision on a GPU."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from docstrata.encoder.export import LastStates
from docstrata.encoder.reading import Encoder

WINDOWS_AT_ONCE = 128


def summed_states(model: LastStates, windows: Sequence[np.ndarray], precision: torch.dtype | None) -> Tensor:
    """[windows, width]. With no `precision`, the arithmetic is that of the weights."""
    device, tensors = model.model.device, list(map(torch.from_numpy, windows))
    pieces = nn.utils.rnn.pad_sequence(tensors, True, model.model.config.pad_token_id or 0).to(device)
    mask = nn.utils.rnn.pad_sequence(list(map(torch.ones_like, tensors)), True).to(device)
    with torch.autocast(device.type, precision, precision is not None):
        states = model(pieces, attention_mask=mask)
    return (states.float() * mask[..., None]).sum(1)


@torch.inference_mode()
def text_vectors(
    model: LastStates, encoder: Encoder, texts: Sequence[str], precision: torch.dtype | None
) -> np.ndarray:
    """As `Encoder.text_vectors`, which gives the windows."""
    windows = [(row, window.pieces) for row, text in enumerate(texts) for window in encoder.windows(text)]
    windows.sort(key=lambda each: len(each[1]))  # so that little is padding
    totals = torch.zeros(len(texts), encoder.card.width)
    for start in range(0, len(windows), WINDOWS_AT_ONCE):
        rows, pieces = zip(*windows[start : start + WINDOWS_AT_ONCE], strict=True)
        totals.index_add_(0, torch.tensor(rows), summed_states(model, pieces, precision).cpu())
    return nn.functional.normalize(totals).numpy()
