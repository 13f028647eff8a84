"""Define Zhang, Zhao and LeCun's character CNN (2015). It alone pads and cuts a text, as theirs does."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from docstrata.members.inputs.alphabet import ALPHABET, N_CHARACTERS
from docstrata.ragged.batch import Rows, Segments
from docstrata.ragged.reference import ReferenceBackend

KERNELS = (7, 7, 3, 3, 3, 3)
POOLED_LAYERS = (0, 1, 5)
POOL = 3
N_FRAMES = (N_CHARACTERS - 96) // 27  # left after the last pooling
# A short text takes as much memory as a long one, so a budget of tokens does not bound it.
UNITS_AT_ONCE = 128


def one_hot_vectors() -> Tensor:
    """Return a vector for each character's number. The first, for any other character, is zeros."""
    return functional.pad(torch.eye(len(ALPHABET)), (0, 0, 1, 0))


class CharacterEncoder(nn.Module):
    """Six convolutions and two dense layers turn a unit's characters into its vector."""

    def __init__(self, input_width: int, filters: int, output_width: int, dropout: float) -> None:
        super().__init__()
        self.output_width = output_width
        self.layers = nn.Sequential()
        width = input_width
        for index, kernel in enumerate(KERNELS):
            self.layers.append(nn.Conv1d(width, filters, kernel))
            self.layers.append(nn.ReLU())
            if index in POOLED_LAYERS:
                self.layers.append(nn.MaxPool1d(POOL))
            width = filters
        self.layers.append(nn.Flatten())
        self.layers.append(nn.Linear(N_FRAMES * filters, output_width))
        self.layers.append(nn.ReLU())
        self.layers.append(nn.Dropout(dropout))
        self.layers.append(nn.Linear(output_width, output_width))
        self.layers.append(nn.ReLU())

        for layer in self.layers:
            if isinstance(layer, nn.Conv1d | nn.Linear):  # torch's default start fades over eight layers
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
                nn.init.zeros_(layer.get_parameter("bias"))
        # Of a one-hot vector's inputs, only one is ever on.
        nn.init.normal_(self.layers[0].get_parameter("weight"), std=(2 / KERNELS[0]) ** 0.5)

    def forward(
        self, inputs: Rows, segments: Segments, backend: ReferenceBackend, context: Segments | None = None
    ) -> tuple[Tensor, None]:
        """Return [segments, output width], and no attention. The arguments are `SequenceEncoder`'s."""
        rows = functional.pad(inputs.gather(), (0, 0, 0, 1))  # the last row is the padding
        indices = segments.offsets[:-1, None] + torch.arange(N_CHARACTERS, device=rows.device)
        indices = torch.where(indices < segments.offsets[1:, None], indices, segments.n_rows)
        vectors = [self.layers(functional.embedding(part, rows).mT) for part in indices.split(UNITS_AT_ONCE)]
        return torch.cat(vectors), None
