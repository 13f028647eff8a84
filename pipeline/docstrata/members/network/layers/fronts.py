"""Define HAHNN's convolutions between the word vectors and the word-level RNN. Each keeps a row per word."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional

from docstrata.ragged.batch import Rows, Segments
from docstrata.ragged.pooling import keep_largest
from docstrata.ragged.reference import ReferenceBackend

TCN_KERNEL = 5
TCN_DILATIONS = (1, 2, 4, 8, 16, 32) * 2


class Cnn(nn.Module):
    """This runs convolutions of several widths side by side.

    It departs from the authors' code: branches join on channels, and k-max pooling zeros in place.
    """

    def __init__(
        self, input_width: int, filters: int, widths: Sequence[int], kmax: int, dropout: float
    ) -> None:
        super().__init__()
        self.output_width = filters * len(widths)
        self.kmax = kmax
        self.dropout = dropout
        self.branches = nn.ModuleList(nn.Conv1d(input_width, filters, width) for width in widths)
        self.norm = nn.BatchNorm1d(self.output_width) if kmax else None

    def forward(self, vectors: Rows, units: Segments, backend: ReferenceBackend) -> Tensor:
        """Return [words, output width]. No window reads past its unit's edge."""
        features = backend.convolve_and_rectify(self.branches, vectors, units, causal=False)  # type: ignore[arg-type]
        if self.norm is not None:
            features = functional.batch_norm(
                keep_largest(features, units, self.kmax),
                self.norm.running_mean,
                self.norm.running_var,
                self.norm.weight,
                self.norm.bias,
                training=self.training and len(features) > 1,  # one word has no variance
            )
        if self.training and self.dropout:
            features = backend.dropout(features, self.dropout)
        return features


class ResidualBlock(nn.Module):
    """This is Bai et al.'s block of two dilated causal convolutions, without weight normalisation."""

    def __init__(self, input_width: int, filters: int, dilation: int, dropout: float) -> None:
        super().__init__()
        self.dropout = dropout
        self.first = nn.Conv1d(input_width, filters, TCN_KERNEL, dilation=dilation)
        self.second = nn.Conv1d(filters, filters, TCN_KERNEL, dilation=dilation)
        self.shortcut = nn.Conv1d(input_width, filters, 1) if input_width != filters else None

    def forward(self, inputs: Rows, units: Segments, backend: ReferenceBackend) -> Rows:
        """Return the rectified sum of the convolutions' output and the input, [words, filters]."""
        rows = inputs
        for convolution in (self.first, self.second):
            features = backend.convolve_and_rectify([convolution], rows, units, causal=True)
            if self.training and self.dropout:
                features = backend.dropout(features, self.dropout)
            rows = Rows(features)
        if self.shortcut is None:
            residual = backend.gather(inputs)
        else:
            residual = backend.convolve(self.shortcut, inputs, units, causal=True)
        return Rows(backend.add_and_rectify(rows.table, residual))


class Tcn(nn.Module):
    """This temporal convolutional network stacks a residual block for each dilation."""

    def __init__(self, input_width: int, filters: int, dropout: float) -> None:
        super().__init__()
        self.output_width = filters
        self.blocks = nn.ModuleList()
        width = input_width
        for dilation in TCN_DILATIONS:
            self.blocks.append(ResidualBlock(width, filters, dilation, dropout))
            width = filters

    def forward(self, vectors: Rows, units: Segments, backend: ReferenceBackend) -> Tensor:
        """Return [words, filters]. A word reads only those before it in its unit."""
        for block in self.blocks:
            vectors = block(vectors, units, backend)
        return vectors.table
