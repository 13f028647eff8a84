"""A bidirectional RNN, or none, and a pooler: words to a unit vector, or units to a document vector."""

import torch
from torch import Tensor, nn

from docstrata.ragged.batch import Rows, Segments
from docstrata.ragged.reference import ReferenceBackend

_CELLS: dict[str, type[nn.GRU | nn.LSTM]] = {"gru": nn.GRU, "lstm": nn.LSTM}


class SequenceEncoder(nn.Module):
    def __init__(self, input_width: int, hidden_width: int, cell: str, pooling: str) -> None:
        super().__init__()
        self.pooling = pooling
        self.rnn = None if cell == "none" else _CELLS[cell](input_width, hidden_width, bidirectional=True)
        self.output_width = width = input_width if self.rnn is None else 2 * hidden_width
        if pooling == "attention":
            self.projection = nn.Linear(width, width)
            self.context = nn.Parameter(torch.randn(width) / width**0.5)

    def forward(
        self, inputs: Rows, segments: Segments, backend: ReferenceBackend, context: Segments | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """[segments, output width], and each row's attention weight where there is attention.

        The RNN runs over `context`, if that is given: longer runs of the same rows.
        """
        runs = segments if context is None else context
        states = backend.gather(inputs) if self.rnn is None else backend.recur(self.rnn, inputs, runs)
        if self.pooling == "attention":
            return backend.attend(states, self.projection, self.context, segments)
        return backend.pool(states, segments, self.pooling), None
