"""Choose how the layers are computed on a device."""

import logging
import os
from functools import cache

import torch

from docstrata.ragged.cpu.backend import CpuBackend
from docstrata.ragged.gpu.checked import CheckedBackend, describe
from docstrata.ragged.reference import ReferenceBackend
from docstrata.system.errors import UserError

log = logging.getLogger(__name__)


def choose_backend(device: torch.device) -> ReferenceBackend:
    """Return the fastest backend for the device, unless DOCSTRATA_PATH asks for the reference."""
    wanted = os.environ.get("DOCSTRATA_PATH") or "fastest"
    if wanted not in ("fastest", "reference"):
        raise UserError(f"DOCSTRATA_PATH is {wanted!r}; set it to fastest or reference")
    if wanted == "fastest" and device.type == "cuda":
        return _gpu_backend(device)
    if wanted == "fastest" and device.type == "cpu":
        return CpuBackend()
    return ReferenceBackend()


@cache  # so that a process checks each kernel, and warns, once
def _gpu_backend(device: torch.device) -> ReferenceBackend:
    try:
        from docstrata.ragged.gpu.backend import TritonBackend
    except Exception as failure:  # Triton is absent, or is a version that cannot read the kernels
        log.warning("the triton path cannot load (%s); using the slower reference path", describe(failure))
        return ReferenceBackend()
    return CheckedBackend(TritonBackend(), device)
