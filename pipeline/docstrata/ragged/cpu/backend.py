"""Compute the layers with kernels that Numba compiles, for float32. Anything else goes to the reference.

Each method imports the kernels that it needs, so that Numba loads only when a network runs.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from docstrata.ragged.batch import Forest, Rows, Segments
from docstrata.ragged.reference import ReferenceBackend


class CpuBackend(ReferenceBackend):
    """This is the fastest backend on a CPU. `ReferenceBackend` defines what each method returns."""

    name = "cpu"

    def gather(self, rows: Rows) -> Tensor:
        """Gather the rows, with a backward pass that runs on several threads."""
        from docstrata.ragged.cpu.rows import Gather

        if rows.index is not None and _served(rows, len(rows.index), rows.table.shape[1]):
            return Gather.apply(rows.table, rows.index)
        return super().gather(rows)

    def dropout(self, rows: Tensor, rate: float) -> Tensor:
        """Drop values out, at a rate that is rounded to a multiple of 1 / 65,536."""
        from docstrata.ragged.cpu.dropout import dropout

        if rows.dtype == torch.float32:
            return dropout(rows, rate)
        return super().dropout(rows, rate)

    def recur(self, rnn: nn.GRU | nn.LSTM, inputs: Rows, segments: Segments) -> Tensor:
        """Run the RNN on groups of segments of similar length."""
        from docstrata.ragged.cpu.recurrence import recur

        if _served(inputs, segments.n_rows, rnn.input_size, rnn.get_parameter("weight_hh_l0")):
            return recur(rnn, inputs, segments)
        return super().recur(rnn, inputs, segments)

    def attend(
        self, states: Tensor, projection: nn.Linear, context: Tensor, segments: Segments
    ) -> tuple[Tensor, Tensor]:
        """Pool by attention. The kernel takes only a square projection."""
        from docstrata.ragged.cpu.attention import attend

        weight = projection.weight
        width = len(context)
        if weight.shape == (width, width) and _served(Rows(states), segments.n_rows, width, weight, context):
            return attend(states, projection, context, segments)
        return super().attend(states, projection, context, segments)

    def pool(self, states: Tensor, segments: Segments, pooling: str) -> Tensor:
        """Pool the states. Only the mean and the maximum have a kernel."""
        from docstrata.ragged.cpu.pooling import Pooling

        if pooling in ("mean", "max") and _served(Rows(states), segments.n_rows, states.shape[1]):
            return Pooling.apply(states, segments, pooling == "max")
        return super().pool(states, segments, pooling)

    def convolve(self, convolution: nn.Conv1d, inputs: Rows, segments: Segments, causal: bool) -> Tensor:
        """Convolve each segment, with no padding between the segments."""
        from docstrata.ragged.cpu.convolution import convolve

        if _served(inputs, segments.n_rows, convolution.in_channels, convolution.weight):
            return convolve([convolution], inputs, segments, causal, rectify=False)
        return super().convolve(convolution, inputs, segments, causal)

    def convolve_and_rectify(
        self, convolutions: Sequence[nn.Conv1d], inputs: Rows, segments: Segments, causal: bool
    ) -> Tensor:
        """Run the convolutions and the ReLU in one pass, if all have the same number of filters."""
        from docstrata.ragged.cpu.convolution import convolve

        filter_counts = {layer.out_channels for layer in convolutions}
        served = [_served(inputs, segments.n_rows, layer.in_channels, layer.weight) for layer in convolutions]
        if len(filter_counts) == 1 and all(served):
            return convolve(convolutions, inputs, segments, causal, rectify=True)
        return super().convolve_and_rectify(convolutions, inputs, segments, causal)

    def add_and_rectify(self, rows: Tensor, residual: Tensor) -> Tensor:
        """Add and rectify in one pass over memory."""
        from docstrata.ragged.cpu.rows import RectifiedSum

        if all(_served(Rows(term), len(rows), rows.shape[1]) for term in (rows, residual)):
            return RectifiedSum.apply(rows, residual)
        return super().add_and_rectify(rows, residual)

    def compose(
        self,
        units: Tensor,
        forest: Forest,
        documents: Segments,
        attention: Tensor,
        relations: Tensor | None,
        softmax: bool,
    ) -> tuple[Tensor, Tensor]:
        """Compose all the trees together, one level at a time."""
        from docstrata.ragged.cpu.trees import Composition

        width = len(attention)
        matrices = [attention]
        if relations is not None:
            matrices.append(relations)
        are_square = all(matrix.shape[-2:] == (width, width) for matrix in matrices)
        if are_square and _served(Rows(units), len(forest.heads), width, *matrices):
            return Composition.apply(units, attention, relations, forest, softmax)
        return super().compose(units, forest, documents, attention, relations, softmax)


def _served(rows: Rows, n_rows: int, width: int, *weights: Tensor) -> bool:
    """Tell whether a kernel may run. Kernels check no bounds, so a mismatch is left for the reference."""
    table = rows.table
    n_found = len(table) if rows.index is None else len(rows.index)
    has_shape = n_rows > 0 and n_found == n_rows and table.shape[1:] == (width,)
    is_float32 = all(tensor.dtype == torch.float32 for tensor in (table, *weights))
    return has_shape and is_float32 and table.stride(1) == 1
