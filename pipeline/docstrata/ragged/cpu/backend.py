"""The tuned CPU backend. Trees are a small part of a step, and stay as the reference has them."""

import torch
from torch import Tensor, nn

from docstrata.ragged.batch import Rows, Segments
from docstrata.ragged.cpu import convolution as cpu_convolution
from docstrata.ragged.cpu.attention import Attention
from docstrata.ragged.reference import ReferenceBackend


class CpuBackend(ReferenceBackend):
    name = "cpu"

    def dropout(self, rows: Tensor, rate: float) -> Tensor:
        # Drawing is the slow part, so each 64 random bits decide four values.
        draws = torch.empty(-(-rows.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        dropped = min(round(rate * 2**16), 2**16 - 1)
        noise = draws.view(torch.int16)[: rows.numel()].view(rows.shape).to(rows.dtype)
        return rows * noise.ge_(dropped - 2**15).mul_(2**16 / (2**16 - dropped))

    def recur(self, rnn: nn.GRU | nn.LSTM, inputs: Rows, segments: Segments) -> Tensor:
        from docstrata.ragged.cpu.recurrence import recur

        served = _served(inputs, segments.n_rows, rnn.input_size, rnn.weight_hh_l0)
        return (recur if served else super().recur)(rnn, inputs, segments)

    def attend(
        self, states: Tensor, projection: nn.Linear, context: Tensor, segments: Segments
    ) -> tuple[Tensor, Tensor]:
        return Attention.apply(states, projection.weight, projection.bias, context, segments)

    def convolve(self, convolution: nn.Conv1d, inputs: Rows, segments: Segments, causal: bool) -> Tensor:
        convolve = cpu_convolution.convolve if segments.n_rows else super().convolve
        return convolve(convolution, inputs, segments, causal)


def _served(rows: Rows, n_rows: int, width: int, *weights: Tensor) -> bool:
    """Kernels check no bounds, so any mismatch is left for the reference to report."""
    table = rows.table
    found = len(table if rows.index is None else rows.index), *table.shape[1:]
    in_float32 = all(each.dtype == torch.float32 for each in (table, *weights))
    return in_float32 and n_rows > 0 and found == (n_rows, width) and table.stride(1) == 1
