"""Compute the layers in Triton. No operation waits for the host, and no shape depends on values.

Large matrix products go to cuBLAS, in TF32 during a training step. The recurrence multiplies in TF32 on any
GPU that has it. Values are stored in float32, and row addresses are 64-bit. A step takes as long as its
longest unit plus its longest document.
"""

import torch
from torch import Tensor, nn

from docstrata.ragged.batch import Forest, Rows, Segments
from docstrata.ragged.gpu import convolution as gpu_convolution
from docstrata.ragged.gpu import recurrence, trees
from docstrata.ragged.gpu.attention import Attention
from docstrata.ragged.gpu.limits import WIDEST_HIDDEN
from docstrata.ragged.reference import ReferenceBackend


class TritonBackend(ReferenceBackend):
    """This is the fastest backend on a GPU. `ReferenceBackend` defines what each method returns."""

    name = "triton"

    def recur(self, rnn: nn.GRU | nn.LSTM, inputs: Rows, segments: Segments) -> Tensor:
        """Run both directions in one launch. A layer that is too wide goes to cuDNN."""
        if _served(inputs.table, segments) and rnn.hidden_size <= WIDEST_HIDDEN:
            return recurrence.recur(rnn, inputs, segments)
        return super().recur(rnn, inputs, segments)

    def attend(
        self, states: Tensor, projection: nn.Linear, context: Tensor, segments: Segments
    ) -> tuple[Tensor, Tensor]:
        """Pool by attention, with one matrix product and one launch."""
        if _served(states, segments) and states.shape[1] <= 2 * WIDEST_HIDDEN:
            return Attention.apply(states, projection.weight, projection.bias, context, segments.offsets)
        return super().attend(states, projection, context, segments)

    def convolve(self, convolution: nn.Conv1d, inputs: Rows, segments: Segments, causal: bool) -> Tensor:
        """Convolve each segment, with one matrix product and one launch."""
        if _served(inputs.table, segments):
            return gpu_convolution.convolve(convolution, inputs, segments, causal)
        return super().convolve(convolution, inputs, segments, causal)

    def compose(
        self,
        units: Tensor,
        forest: Forest,
        documents: Segments,
        attention: Tensor,
        relations: Tensor | None,
        softmax: bool,
    ) -> tuple[Tensor, Tensor]:
        """Compose the trees, with one program for each document."""
        if _served(units, documents) and units.shape[1] <= 2 * WIDEST_HIDDEN:
            return trees.compose(units, forest, documents, attention, relations, softmax)
        return super().compose(units, forest, documents, attention, relations, softmax)


def _served(values: Tensor, segments: Segments) -> bool:
    return segments.n_rows > 0 and values.dtype == torch.float32
