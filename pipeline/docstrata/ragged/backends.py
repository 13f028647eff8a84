"""Choose how the layers are computed on a device."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from docstrata.ragged.cpu.backend import CpuBackend
from docstrata.ragged.gpu.checked import CheckedBackend
from docstrata.ragged.gpu.verdicts import is_lost, keep_failure_in_use
from docstrata.ragged.reference import ReferenceBackend
from docstrata.system.errors import UserError, describe
from docstrata.system.restarting import GpuLostError

log = logging.getLogger(__name__)
_gpu_backends: dict[torch.device, ReferenceBackend] = {}  # so that a process checks each kernel once


def choose_backend(device: torch.device) -> ReferenceBackend:
    """Return the fastest backend for the device, unless DOCSTRATA_PATH asks for the reference."""
    wanted = os.environ.get("DOCSTRATA_PATH") or "fastest"
    if wanted not in ("fastest", "reference"):
        raise UserError(f"DOCSTRATA_PATH is {wanted!r}; set it to fastest or reference")
    if wanted == "fastest" and device.type == "cuda":
        if device not in _gpu_backends:
            _gpu_backends[device] = _gpu_backend(device)
        return _gpu_backends[device]
    if wanted == "fastest" and device.type == "cpu":
        return CpuBackend()
    return ReferenceBackend()


def _gpu_backend(device: torch.device) -> ReferenceBackend:
    try:
        from docstrata.ragged.gpu.backend import TritonBackend
    except Exception as failure:  # Triton is absent, or is a version that cannot read the kernels
        log.warning("the triton path cannot load (%s); using the slower reference path", describe(failure))
        return ReferenceBackend()
    return CheckedBackend(TritonBackend(), device, in_child=True)


@contextmanager
def guarding_gpu() -> Iterator[None]:
    """Explain a GPU's failure in one line. If our kernels may have caused it, later runs leave them out."""
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise UserError(
            "the GPU has too little free memory for the network; "
            "check what else is using it, lower model.hidden, or set DOCSTRATA_DEVICE=cpu"
        ) from error
    except RuntimeError as error:
        if "device-side assert" in str(error):  # our kernels hold none
            raise
        for device, backend in _gpu_backends.items():
            if isinstance(backend, CheckedBackend) and backend.has_launched and is_lost(device):
                keep_failure_in_use(device, describe(error))
                raise GpuLostError(describe(error)) from error
        raise
