"""Start a Triton kernel on the right device."""

from typing import Any

import torch
from torch import Tensor

from docstrata.system.errors import describe


class KernelError(RuntimeError):
    """A kernel did not compile or start. Triton compiles again for new arguments, so this can come late."""


def launch(kernel: Any, grid: tuple[int, ...], first: Tensor, /, *arguments: Any, **constants: Any) -> None:
    """Run on the device of the first tensor. Triton by itself would take the current one."""
    try:
        with torch.cuda.device_of(first):
            kernel[grid](first, *arguments, **constants, enable_fp_fusion=True)
    except Exception as failure:  # compilers and drivers raise many types
        raise KernelError(describe(failure)) from failure
