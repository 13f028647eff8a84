"""Dropout from torch's generator. Drawing is the slow part, so each 64 random bits decide four values."""

from typing import Annotated, Any

import numpy as np
import torch
from numba import types
from torch import Tensor

from docstrata.ragged.cpu.compiler import Kernel, Values, share
from docstrata.ragged.cpu.threads import streaming_part_count

_Draws = Annotated[np.ndarray, types.int16[::1]]


@Kernel
def _mask(
    part: int, n_parts: int, values: Values, draws: _Draws, least: int, scale: float, out: Values
) -> None:
    start, stop = share(len(values), part, n_parts)
    values, draws, out = values[start:stop], draws[start:stop], out[start:stop]
    for i in range(len(values)):
        out[i] = values[i] * (scale if draws[i] >= least else np.float32(0))


def dropout(rows: Tensor, rate: float) -> Tensor:
    draws = torch.empty(-(-rows.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
    return _Mask.apply(rows, draws.view(torch.int16), min(round(rate * 2**16), 2**16 - 1))


class _Mask(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, draws: Tensor, dropped: int) -> Tensor:
        """Of each 65,536 values, `dropped` become zero."""
        ctx.mask, out = (draws, dropped), rows.new_empty(rows.shape)
        rule = dropped - 2**15, 2**16 / (2**16 - dropped)
        _mask(streaming_part_count(rows.numel()), rows.contiguous().view(-1), draws, *rule, out.view(-1))
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        return _Mask.apply(d_out, *ctx.mask), None, None
