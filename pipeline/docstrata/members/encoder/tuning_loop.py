"""Fine-tune a transformer under a linear head that was fitted first (Kumar et al., 2022)."""

import logging
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from docstrata.members.encoder.batched import summed_states
from docstrata.members.encoder.export import LastStates
from docstrata.members.encoder.tuning_limits import TUNING_EPOCHS
from docstrata.system.console import progress

LEARNING_RATE, HEAD_LEARNING_RATE, WARMUP, BATCH_SIZE = 5e-5, 1e-3, 0.1, 16
# A CPU takes a few documents at a time, so that little is padding and memory stays small.
DOCUMENTS_AT_ONCE = {"cpu": 2, "cuda": BATCH_SIZE}

log = logging.getLogger(__name__)


def tune(
    model: LastStates,
    head: nn.Linear,
    centre: Tensor,
    documents: Sequence[list[np.ndarray]],
    losses: Callable[[Tensor, np.ndarray], Tensor],
    device: torch.device,
) -> None:
    """A document is its windows of pieces. `losses` takes logits and the indices of their documents."""
    model.to(device).eval()  # dropout would move the vectors away from those that the head was fitted on
    head, centre = head.to(device), centre.to(device)
    groups: list[dict] = [
        {"params": model.parameters()},
        {"params": head.parameters(), "lr": HEAD_LEARNING_RATE},
    ]
    optimizer, steps = (
        torch.optim.AdamW(groups, LEARNING_RATE),
        TUNING_EPOCHS * -(-len(documents) // BATCH_SIZE),
    )
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / (WARMUP * steps), 1 - step / steps)
    )
    for epoch in range(1, TUNING_EPOCHS + 1):
        total = 0.0
        with progress(f"fine-tuning, epoch {epoch}", len(documents)) as advance:
            for batch in torch.randperm(len(documents)).split(BATCH_SIZE):
                for part in map(Tensor.numpy, batch.split(DOCUMENTS_AT_ONCE[device.type])):
                    vectors = _vectors(model, [documents[row] for row in part], device)
                    loss = losses(head(vectors - centre), part).sum()
                    (loss / len(batch)).backward()
                    total += loss.item()
                nn.utils.clip_grad_norm_(model.parameters(), 1.0)
                optimizer.step()
                optimizer.zero_grad()
                schedule.step()
                advance(len(batch))
        log.info("fine-tuning, epoch %d: loss %.4f", epoch, total / len(documents))


def _vectors(model: LastStates, documents: list[list[np.ndarray]], device: torch.device) -> Tensor:
    """As `Encoder.text_vectors`, with gradients."""
    half = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    windows = [window for document in documents for window in document]
    sums = summed_states(model, windows, torch.bfloat16 if half else None).split(list(map(len, documents)))
    return nn.functional.normalize(torch.stack([each.sum(0) for each in sums]))
