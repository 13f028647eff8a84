"""Save all that a stopped fit needs in order to go on exactly as it would have."""

import hashlib
import io
import logging
import time
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from docstrata.members.network.training.averaging import WeightAverage
from docstrata.system.distributed import from_first
from docstrata.system.errors import UserError
from docstrata.system.runtime import process_rank
from docstrata.system.storage import replacing

SECONDS_BETWEEN_SAVES = 120  # within an epoch; each epoch's end is saved too
_DIGEST_BYTES = 32  # a file opens with the SHA-256 of the rest

log = logging.getLogger(__name__)


@dataclass
class Progress:
    """This says how far a fit has come, in values that torch can load without running code."""

    epochs: list[dict[str, Any]] = field(default_factory=list)
    selection_scores: list[tuple[float, float]] = field(default_factory=list)
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    best_logits: Tensor = field(default_factory=Tensor)
    finished: bool = False
    # The epoch under way has its documents in order, each document's weight, and the losses so far.
    order: Tensor | None = None
    weights: Tensor = field(default_factory=Tensor)
    losses: list[Tensor] = field(default_factory=list)

    @property
    def best_index(self) -> int:
        """Return the index of the earliest epoch that has the highest score."""
        return self.selection_scores.index(max(self.selection_scores))


@dataclass
class Checkpoint:
    """This writes a fit's changing parts to one file, and reads them back."""

    path: Path | None  # with None, nothing is kept
    network: nn.Module
    optimizer: torch.optim.Optimizer
    average: WeightAverage
    shuffler: np.random.Generator
    saved_at: float = field(default_factory=time.monotonic)

    def is_due(self) -> bool:
        """Tell whether so much time has passed that the epoch's end should not be waited for."""
        return time.monotonic() - self.saved_at > SECONDS_BETWEEN_SAVES

    def save(self, progress: Progress) -> None:
        """Replace the file once the new one is whole. If it cannot be written, warn and keep no more.

        Under torchrun, only the first process writes.
        """
        self.saved_at = time.monotonic()
        if self.path is None or process_rank():
            return
        losses = torch.stack(progress.losses).tolist() if progress.losses else []
        state = {
            "progress": vars(progress) | {"losses": losses},
            "network": _unfrozen(self.network),
            "optimizer": self.optimizer.state_dict(),
            "average": (self.average.seen, self.average.averages),
            "random": (self.shuffler.bit_generator.state, torch_generator(self._device).get_state()),
        }
        try:
            _write(self.path, state)
        except (OSError, UserError):  # the second is a full disk
            _warn_once(self.path.parent)
            self.path = None

    def restore(self) -> Progress:
        """Put the saved state in place and return its progress, or start afresh if no whole file is there."""
        content = from_first(None if process_rank() else self._read())
        if content is None:
            return Progress()
        state = torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
        del content  # it can be gigabytes

        self.network.load_state_dict(state["network"], strict=False)
        # The groups keep their rates, which are on the right device; the loop sets those.
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state["optimizer"]["state"]})
        self.average.seen, averages = state["average"]
        for average, saved in zip(self.average.averages, averages, strict=True):
            average.copy_(saved)

        self.shuffler.bit_generator.state, generator_state = state["random"]
        generator = torch_generator(self._device)
        is_same_kind_of_device = len(generator_state) == len(generator.get_state())
        if is_same_kind_of_device and not process_rank():
            generator.set_state(generator_state)

        progress = Progress(**state["progress"])
        progress.losses = list(torch.tensor(progress.losses, device=self._device))
        log.info(
            "going on from a checkpoint, after %d epochs and %d steps",
            len(progress.epochs),
            len(progress.losses),
        )
        return progress

    @property
    def _device(self) -> torch.device:
        return next(self.network.parameters()).device

    def _read(self) -> bytes | None:
        if self.path is None:
            return None
        try:
            with self.path.open("rb") as file:
                if file.read(_DIGEST_BYTES) == _digest(file):
                    file.seek(_DIGEST_BYTES)
                    return file.read()
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            log.debug("%s cannot be read: %s", self.path, error)
        log.warning("the checkpoint is damaged, so training starts again")
        return None


def torch_generator(device: torch.device) -> torch.Generator:
    """Return the generator that dropout draws from on this device."""
    if device.type == "cuda":
        return torch.cuda.default_generators[device.index]
    return torch.default_generator


def changing_weights(network: nn.Module) -> dict[str, Tensor]:
    """Return a copy of the network's state, without its frozen parameters."""
    return {name: tensor.clone() for name, tensor in _unfrozen(network).items()}


def _write(path: Path, state: dict[str, Any]) -> None:
    # It goes straight to the file, since tuned vectors and their optimiser's state can be gigabytes.
    with replacing(path) as scratch, scratch.open("w+b") as file:
        file.seek(_DIGEST_BYTES)
        try:
            torch.save(state, file)
        except RuntimeError as error:  # torch's account of a failed write
            raise error.__context__ or error from None
        digest = _digest(file)
        file.seek(0)
        file.write(digest)


@cache  # every network of an ensemble has its checkpoint in the one folder
def _warn_once(folder: Path) -> None:
    log.warning("cannot keep checkpoints in %s, so training goes on without them", folder)


def _digest(file: io.BufferedIOBase) -> bytes:
    file.seek(_DIGEST_BYTES)
    return hashlib.file_digest(file, "sha256").digest()


def _unfrozen(network: nn.Module) -> dict[str, Tensor]:
    frozen = {name for name, parameter in network.named_parameters() if not parameter.requires_grad}
    return {name: tensor for name, tensor in network.state_dict().items() if name not in frozen}
