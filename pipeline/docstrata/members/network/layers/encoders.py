"""Encode a sequence as one vector: words as a unit's vector, or units as a document's."""

import torch
from torch import Tensor, nn

from docstrata.ragged.batch import Rows, Segments
from docstrata.ragged.reference import ReferenceBackend

_CELLS: dict[str, type[nn.GRU | nn.LSTM]] = {"gru": nn.GRU, "lstm": nn.LSTM}


class SequenceEncoder(nn.Module):
    """This runs a bidirectional RNN, unless the cell is "none", and pools its states."""

    def __init__(self, input_width: int, hidden_width: int, cell: str, pooling: str) -> None:
        super().__init__()
        self.pooling = pooling
        self.rnn: nn.GRU | nn.LSTM | None = None
        width = input_width
        if cell != "none":
            self.rnn = _CELLS[cell](input_width, hidden_width, bidirectional=True)
            width = 2 * hidden_width
        self.output_width = width
        if pooling == "attention":
            self.projection = nn.Linear(width, width)
            self.context = nn.Parameter(torch.randn(width) / width**0.5)

    def forward(
        self, inputs: Rows, segments: Segments, backend: ReferenceBackend, context: Segments | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """Return [segments, output width], and each row's attention weight where there is attention.

        The RNN runs over `context`, if that is given: longer runs of the same rows.
        """
        if context is None:
            context = segments
        states = backend.gather(inputs) if self.rnn is None else backend.recur(self.rnn, inputs, context)
        if self.pooling == "attention":
            return backend.attend(states, self.projection, self.context, segments)
        return backend.pool(states, segments, self.pooling), None
