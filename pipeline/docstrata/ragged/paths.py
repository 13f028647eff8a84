"""Choose how the layers are computed on a device."""

import os

import torch

from docstrata.errors import UserError
from docstrata.ragged.cpu.path import CpuPath
from docstrata.ragged.reference import ReferencePath


def choose_path(device: torch.device) -> ReferencePath:
    """The fastest path for the device, unless DOCSTRATA_PATH asks for the reference."""
    wanted = os.environ.get("DOCSTRATA_PATH") or "fastest"
    if wanted not in ("fastest", "reference"):
        raise UserError(f"DOCSTRATA_PATH is {wanted!r}; set it to fastest or reference")
    return CpuPath() if wanted == "fastest" and device.type == "cpu" else ReferencePath()
