"""Choose how the layers are computed on a device."""

import logging
import os
from functools import cache

import torch

from docstrata.errors import UserError
from docstrata.ragged.cpu.path import CpuPath
from docstrata.ragged.gpu.checked import CheckedPath, describe
from docstrata.ragged.reference import ReferencePath

log = logging.getLogger(__name__)


def choose_path(device: torch.device) -> ReferencePath:
    """The fastest path for the device, unless DOCSTRATA_PATH asks for the reference."""
    wanted = os.environ.get("DOCSTRATA_PATH") or "fastest"
    if wanted not in ("fastest", "reference"):
        raise UserError(f"DOCSTRATA_PATH is {wanted!r}; set it to fastest or reference")
    if wanted == "fastest" and device.type == "cuda":
        return _gpu_path(device)
    return CpuPath() if wanted == "fastest" and device.type == "cpu" else ReferencePath()


@cache  # so that a process checks each kernel, and warns, once
def _gpu_path(device: torch.device) -> ReferencePath:
    try:
        from docstrata.ragged.gpu.path import TritonPath
    except Exception as failure:  # Triton is absent, or is a version that cannot read the kernels
        log.warning("the triton path cannot load (%s); using the slower reference path", describe(failure))
        return ReferencePath()
    return CheckedPath(TritonPath(), device)
