"""Read windows on a GPU if there is one, with the weights that an export came from."""

import ctypes
import logging
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

import numpy as np

from docstrata.members.encoder.card import Card
from docstrata.system.runtime import asked_device, gpu_works

if TYPE_CHECKING:
    import torch

log = logging.getLogger(__name__)


def find_gpu(device: "torch.device | str | None") -> str | None:
    """Return the name of the GPU to use, or None. With no `device`, any GPU will do."""
    name = str(device or asked_device(None) or "cuda")
    if name == "cpu" or not find_spec("torch"):
        return None
    try:
        ctypes.CDLL("libcuda.so.1")  # without a driver, torch would take seconds to load and say the same
    except OSError:
        return None
    return name if gpu_works(name) else None


class GpuReader:
    """It loads the weights when they are first needed. After any failure it reads nothing more."""

    def __init__(self, card: Card, device: str, folder: Path | None) -> None:
        """`folder` holds the weights, unless the card names a revision on the hub."""
        self.device: str | None = device
        self._card = card
        self._folder = folder
        self._module: Any = None
        self._lock = Lock()

    def sums(self, windows: Sequence[np.ndarray]) -> np.ndarray | None:
        """Return what each window adds to its text's vector, as [windows, width], or None after a failure."""
        with self._lock:
            if self.device is None:
                return None
            try:
                return self._read(windows)
            except Exception as error:  # a driver, a download and a full memory each raise their own
                reason = str(error).strip().partition("\n")[0][:300] or type(error).__name__
                log.warning("%s runs on the CPU, since the GPU cannot run it (%s)", self._card.name, reason)
                self.device = None
                self._module = None
                return None

    def _read(self, windows: Sequence[np.ndarray]) -> np.ndarray:
        from docstrata.members.encoder.batched import read_windows
        from docstrata.members.encoder.export import load_encoder

        if self._module is None:
            module, _ = load_encoder(self._weights(), self._card.name, self._card.layers)
            self._module = module.to(self.device)
        sums = read_windows(self._module, windows)
        if not np.isfinite(sums).all():
            raise ValueError("its states overflow in half precision")
        return sums

    def _weights(self) -> Path:
        from docstrata.members.encoder.hub import download

        if self._card.revision is not None:
            return download(self._card.name, self._card.revision)
        if self._folder is None:
            raise ValueError("its weights were in a local folder, and a model keeps only their int8 copy")
        return self._folder
