"""HAHNN's convolutions between the word vectors and the word-level RNN. Each keeps a row per word."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional

from docstrata.ragged.batch import Rows, Segments
from docstrata.ragged.pooling import keep_largest
from docstrata.ragged.reference import ReferenceBackend

TCN_KERNEL = 5
TCN_DILATIONS = (1, 2, 4, 8, 16, 32) * 2


class Cnn(nn.Module):
    """Departs from the authors' code: branches join on channels, and k-max pooling zeros in place."""

    def __init__(
        self, input_width: int, filters: int, widths: Sequence[int], kmax: int, dropout: float
    ) -> None:
        super().__init__()
        self.output_width, self.kmax, self.dropout = filters * len(widths), kmax, dropout
        self.branches = nn.ModuleList(nn.Conv1d(input_width, filters, width) for width in widths)
        self.norm = nn.BatchNorm1d(self.output_width) if kmax else None

    def forward(self, vectors: Rows, units: Segments, backend: ReferenceBackend) -> Tensor:
        features = backend.convolve_and_rectify(self.branches, vectors, units, causal=False)  # type: ignore[arg-type]
        if (norm := self.norm) is not None:
            features = functional.batch_norm(
                keep_largest(features, units, self.kmax),
                norm.running_mean,
                norm.running_var,
                norm.weight,
                norm.bias,
                training=self.training and len(features) > 1,  # one word has no variance
            )
        return backend.dropout(features, self.dropout) if self.training and self.dropout else features


class ResidualBlock(nn.Module):
    """Bai et al.'s block, without weight normalisation: two dilated causal convolutions."""

    def __init__(self, input_width: int, filters: int, dilation: int, dropout: float) -> None:
        super().__init__()
        self.dropout = dropout
        self.first = nn.Conv1d(input_width, filters, TCN_KERNEL, dilation=dilation)
        self.second = nn.Conv1d(filters, filters, TCN_KERNEL, dilation=dilation)
        self.shortcut = nn.Conv1d(input_width, filters, 1) if input_width != filters else None

    def forward(self, inputs: Rows, units: Segments, backend: ReferenceBackend) -> Rows:
        rows = inputs
        for convolution in (self.first, self.second):
            features = backend.convolve_and_rectify([convolution], rows, units, causal=True)
            rows = Rows(
                backend.dropout(features, self.dropout) if self.training and self.dropout else features
            )
        if self.shortcut is None:
            return Rows((rows.table + backend.gather(inputs)).relu_())
        return Rows((rows.table + backend.convolve(self.shortcut, inputs, units, causal=True)).relu_())


class Tcn(nn.Module):
    def __init__(self, input_width: int, filters: int, dropout: float) -> None:
        super().__init__()
        self.output_width = filters
        self.blocks = nn.ModuleList(
            ResidualBlock(filters if index else input_width, filters, dilation, dropout)
            for index, dilation in enumerate(TCN_DILATIONS)
        )

    def forward(self, vectors: Rows, units: Segments, backend: ReferenceBackend) -> Tensor:
        for block in self.blocks:
            vectors = block(vectors, units, backend)
        return vectors.table
