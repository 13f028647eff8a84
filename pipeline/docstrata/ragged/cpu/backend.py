"""The CPU backend: kernels that Numba compiles, for float32. Anything else goes to the reference.

Each method imports its own kernels, so that Numba loads only when a network runs.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from docstrata.ragged.batch import Forest, Rows, Segments
from docstrata.ragged.reference import ReferenceBackend


class CpuBackend(ReferenceBackend):
    name = "cpu"

    def gather(self, rows: Rows) -> Tensor:
        from docstrata.ragged.cpu.rows import Gather

        if rows.index is None or not _served(rows, len(rows.index), rows.table.shape[1]):
            return super().gather(rows)
        return Gather.apply(rows.table, rows.index)

    def dropout(self, rows: Tensor, rate: float) -> Tensor:
        from docstrata.ragged.cpu.dropout import dropout

        return (dropout if rows.dtype == torch.float32 else super().dropout)(rows, rate)

    def recur(self, rnn: nn.GRU | nn.LSTM, inputs: Rows, segments: Segments) -> Tensor:
        from docstrata.ragged.cpu.recurrence import recur

        served = _served(inputs, segments.n_rows, rnn.input_size, rnn.get_parameter("weight_hh_l0"))
        return (recur if served else super().recur)(rnn, inputs, segments)

    def attend(
        self, states: Tensor, projection: nn.Linear, context: Tensor, segments: Segments
    ) -> tuple[Tensor, Tensor]:
        from docstrata.ragged.cpu.attention import Attention

        weight, width = projection.weight, len(context)
        if weight.shape == (width, width) and _served(Rows(states), segments.n_rows, width, weight, context):
            return Attention.apply(states, weight, projection.bias, context, segments)
        return super().attend(states, projection, context, segments)

    def pool(self, states: Tensor, segments: Segments, pooling: str) -> Tensor:
        from docstrata.ragged.cpu.pooling import Pooling

        if pooling in ("mean", "max") and _served(Rows(states), segments.n_rows, states.shape[1]):
            return Pooling.apply(states, segments, pooling == "max")
        return super().pool(states, segments, pooling)

    def convolve(self, convolution: nn.Conv1d, inputs: Rows, segments: Segments, causal: bool) -> Tensor:
        from docstrata.ragged.cpu.convolution import convolve

        served = _served(inputs, segments.n_rows, convolution.in_channels, convolution.weight)
        return (convolve if served else super().convolve)(convolution, inputs, segments, causal)

    def convolve_and_rectify(
        self, convolutions: Sequence[nn.Conv1d], inputs: Rows, segments: Segments, causal: bool
    ) -> Tensor:
        from docstrata.ragged.cpu.convolution import convolve_each

        alike = len({each.out_channels for each in convolutions}) == 1
        if alike and all(
            _served(inputs, segments.n_rows, each.in_channels, each.weight) for each in convolutions
        ):
            return convolve_each(convolutions, inputs, segments, causal, rectify=True)
        return super().convolve_and_rectify(convolutions, inputs, segments, causal)

    def compose(
        self,
        units: Tensor,
        forest: Forest,
        documents: Segments,
        attention: Tensor,
        relations: Tensor | None,
        softmax: bool,
    ) -> tuple[Tensor, Tensor]:
        from docstrata.ragged.cpu.trees import Composition

        matrices, width = [attention] if relations is None else [attention, relations], len(attention)
        square = all(each.shape[-2:] == (width, width) for each in matrices)
        if square and _served(Rows(units), len(forest.heads), width, *matrices):
            return Composition.apply(units, attention, relations, forest, softmax)
        return super().compose(units, forest, documents, attention, relations, softmax)


def _served(rows: Rows, n_rows: int, width: int, *weights: Tensor) -> bool:
    """Kernels check no bounds, so any mismatch is left for the reference to report."""
    table = rows.table
    found = len(table if rows.index is None else rows.index), *table.shape[1:]
    in_float32 = all(each.dtype == torch.float32 for each in (table, *weights))
    return in_float32 and n_rows > 0 and found == (n_rows, width) and table.stride(1) == 1
