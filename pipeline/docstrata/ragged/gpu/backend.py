"""The Triton backend. No operation waits for the host, and no shape depends on a tensor's values.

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
    name = "triton"

    def recur(self, rnn: nn.GRU | nn.LSTM, inputs: Rows, segments: Segments) -> Tensor:
        served = _served(inputs.table, segments) and rnn.hidden_size <= WIDEST_HIDDEN
        return (recurrence.recur if served else super().recur)(rnn, inputs, segments)

    def attend(
        self, states: Tensor, projection: nn.Linear, context: Tensor, segments: Segments
    ) -> tuple[Tensor, Tensor]:
        if _served(states, segments) and states.shape[1] <= 2 * WIDEST_HIDDEN:
            return Attention.apply(states, projection.weight, projection.bias, context, segments.offsets)
        return super().attend(states, projection, context, segments)

    def convolve(self, convolution: nn.Conv1d, inputs: Rows, segments: Segments, causal: bool) -> Tensor:
        convolve = gpu_convolution.convolve if _served(inputs.table, segments) else super().convolve
        return convolve(convolution, inputs, segments, causal)

    def compose(
        self,
        units: Tensor,
        forest: Forest,
        documents: Segments,
        attention: Tensor,
        relations: Tensor | None,
        softmax: bool,
    ) -> tuple[Tensor, Tensor]:
        served = _served(units, documents) and units.shape[1] <= 2 * WIDEST_HIDDEN
        compose = trees.compose if served else super().compose
        return compose(units, forest, documents, attention, relations, softmax)


def _served(values: Tensor, segments: Segments) -> bool:
    return segments.n_rows > 0 and values.dtype == torch.float32
