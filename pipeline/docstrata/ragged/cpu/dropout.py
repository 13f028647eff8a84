"""Drop values out by torch's generator. Drawing is the slow part, so 64 random bits decide four values."""

from typing import Annotated, Any

import numpy as np
import torch
from numba import types
from torch import Tensor

from docstrata.ragged.cpu.compiler import Kernel, Values, share
from docstrata.ragged.cpu.threads import streaming_part_count

N_OUTCOMES = 2**16  # of one value's draw

_Draws = Annotated[np.ndarray, types.int16[::1]]


@Kernel
def _mask(
    part: int, n_parts: int, values: Values, draws: _Draws, least: int, scale: float, out: Values
) -> None:
    start, stop = share(len(values), part, n_parts)
    # A loop from zero over slices is one that LLVM vectorises.
    values = values[start:stop]
    draws = draws[start:stop]
    out = out[start:stop]
    for i in range(len(values)):
        factor = scale if draws[i] >= least else np.float32(0)
        out[i] = values[i] * factor


def dropout(rows: Tensor, rate: float) -> Tensor:
    """Set values to zero at about this rate, and scale up the rest."""
    bits = torch.empty(-(-rows.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
    n_dropped = min(round(rate * N_OUTCOMES), N_OUTCOMES - 1)
    return _Mask.apply(rows, bits.view(torch.int16), n_dropped)


class _Mask(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, draws: Tensor, n_dropped: int) -> Tensor:
        """Drop each value whose draw is among the lowest `n_dropped` outcomes."""
        ctx.draws = draws
        ctx.n_dropped = n_dropped
        out = rows.new_empty(rows.shape)
        _mask(
            streaming_part_count(rows.numel()),
            values=rows.contiguous().view(-1),
            draws=draws,
            least=n_dropped - N_OUTCOMES // 2,  # the draws are signed
            scale=N_OUTCOMES / (N_OUTCOMES - n_dropped),
            out=out.view(-1),
        )
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        return _Mask.apply(d_out, ctx.draws, ctx.n_dropped), None, None
