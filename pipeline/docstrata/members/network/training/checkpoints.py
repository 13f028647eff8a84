"""All that a stopped fit needs in order to go on exactly as it would have."""

import hashlib
import io
import logging
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from docstrata.members.network.training.averaging import WeightAverage
from docstrata.system.distributed import from_first
from docstrata.system.runtime import process_rank
from docstrata.system.storage import replacing

SECONDS_BETWEEN_SAVES = 120  # within an epoch; each epoch's end is saved too
_DIGEST_BYTES = 32  # a file opens with the SHA-256 of the rest

log = logging.getLogger(__name__)


@dataclass
class Progress:
    """In plain values and tensors, which torch loads without running code."""

    epochs: list[dict[str, Any]] = field(default_factory=list)
    selection_scores: list[tuple[float, float]] = field(default_factory=list)
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    best_logits: Tensor = field(default_factory=Tensor)
    finished: bool = False
    # Of the epoch under way: its documents in order, each document's weight, and the losses so far.
    order: Tensor | None = None
    weights: Tensor = field(default_factory=Tensor)
    losses: list[Tensor] = field(default_factory=list)


@dataclass
class Checkpoint:
    path: Path | None  # None: nothing is kept
    network: nn.Module
    optimizer: torch.optim.Optimizer
    average: WeightAverage
    shuffler: np.random.Generator
    saved_at: float = field(default_factory=time.monotonic)

    def is_due(self) -> bool:
        return time.monotonic() - self.saved_at > SECONDS_BETWEEN_SAVES

    def save(self, progress: Progress) -> None:
        self.saved_at = time.monotonic()
        if self.path is None or process_rank():
            return
        state = {
            "progress": vars(progress)
            | {"losses": torch.stack(progress.losses).tolist() if progress.losses else []},
            "network": _unfrozen(self.network),
            "optimizer": self.optimizer.state_dict(),
            "average": (self.average.seen, self.average.averages),
            "random": (self.shuffler.bit_generator.state, self._generator().get_state()),
        }
        # Straight to the file, since tuned vectors and their optimiser's state can be gigabytes.
        with replacing(self.path) as scratch, scratch.open("w+b") as file:
            file.seek(_DIGEST_BYTES)
            try:
                torch.save(state, file)
            except RuntimeError as error:  # torch's account of a failed write
                raise error.__context__ or error from None
            digest = _digest(file)
            file.seek(0)
            file.write(digest)

    def restore(self) -> Progress:
        """A fresh start, unless a whole checkpoint is there. The first process's counts for all."""
        if (content := from_first(None if process_rank() else self._read())) is None:
            return Progress()
        state = torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
        del content
        device = next(self.network.parameters()).device
        self.network.load_state_dict(state["network"], strict=False)
        # The groups keep their own rates, which are on the right device; the loop sets those.
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state["optimizer"]["state"]})
        self.average.seen, averages = state["average"]
        for own, saved in zip(self.average.averages, averages, strict=True):
            own.copy_(saved)
        self.shuffler.bit_generator.state, generator = state["random"]
        same_kind_of_device = len(generator) == len(self._generator().get_state())
        if same_kind_of_device and not process_rank():
            self._generator().set_state(generator)
        progress = Progress(**state["progress"])
        progress.losses = list(torch.tensor(progress.losses, device=device))
        log.info(
            "going on from a checkpoint, after %d epochs and %d steps",
            len(progress.epochs),
            len(progress.losses),
        )
        return progress

    def _read(self) -> bytes | None:
        if self.path is None or not self.path.exists():
            return None
        with self.path.open("rb") as file:
            if file.read(_DIGEST_BYTES) == _digest(file):
                file.seek(_DIGEST_BYTES)
                return file.read()
        log.warning("the checkpoint is damaged, so training starts again")
        return None

    def _generator(self) -> torch.Generator:
        device = next(self.network.parameters()).device
        return (
            torch.cuda.default_generators[device.index] if device.type == "cuda" else torch.default_generator
        )


def changing_weights(network: nn.Module) -> dict[str, Tensor]:
    """A copy of all but the frozen parameters."""
    return {name: each.clone() for name, each in _unfrozen(network).items()}


def _digest(file: io.BufferedIOBase) -> bytes:
    file.seek(_DIGEST_BYTES)
    return hashlib.file_digest(file, "sha256").digest()


def _unfrozen(network: nn.Module) -> dict[str, Tensor]:
    frozen = {name for name, each in network.named_parameters() if not each.requires_grad}
    return {name: each for name, each in network.state_dict().items() if name not in frozen}
