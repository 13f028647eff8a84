"""Start a Triton kernel on the right device."""

from typing import Any

import torch
from torch import Tensor


def launch(kernel: Any, grid: tuple[int, ...], first: Tensor, /, *arguments: Any, **constants: Any) -> None:
    """Run on the device of the first tensor. Triton by itself would take the current one."""
    with torch.cuda.device_of(first):
        kernel[grid](first, *arguments, **constants, enable_fp_fusion=True)
