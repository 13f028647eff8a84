"""Zhang, Zhao and LeCun's character CNN (2015). Alone among the layers it pads and cuts, as theirs does."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from docstrata.members.inputs.alphabet import ALPHABET, N_CHARACTERS
from docstrata.ragged.batch import Rows, Segments
from docstrata.ragged.reference import ReferenceBackend

KERNELS, POOLED_LAYERS, POOL = (7, 7, 3, 3, 3, 3), (0, 1, 5), 3
N_FRAMES = (N_CHARACTERS - 96) // 27  # left after the last pooling
# A short text takes as much memory as a long one, so a budget of tokens does not bound it.
UNITS_AT_ONCE = 128


def one_hot_vectors() -> Tensor:
    return functional.pad(torch.eye(len(ALPHABET)), (0, 0, 1, 0))


class CharacterEncoder(nn.Module):
    def __init__(self, input_width: int, filters: int, output_width: int, dropout: float) -> None:
        super().__init__()
        self.output_width = output_width
        layers: list[nn.Module] = []
        for index, widths in enumerate(pairwise([input_width] + [filters] * len(KERNELS))):
            layers += [nn.Conv1d(*widths, KERNELS[index]), nn.ReLU()]
            layers += [nn.MaxPool1d(POOL)] if index in POOLED_LAYERS else []
        layers += [nn.Flatten(), nn.Linear(N_FRAMES * filters, output_width), nn.ReLU(), nn.Dropout(dropout)]
        self.layers = nn.Sequential(*layers, nn.Linear(output_width, output_width), nn.ReLU())
        for layer in self.layers:
            if isinstance(layer, nn.Conv1d | nn.Linear):  # torch's own start fades over eight layers
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
                nn.init.zeros_(layer.get_parameter("bias"))
        # Of a one-hot vector's inputs, only one is ever on.
        nn.init.normal_(self.layers[0].get_parameter("weight"), std=(2 / KERNELS[0]) ** 0.5)

    def forward(
        self, inputs: Rows, segments: Segments, backend: ReferenceBackend, context: Segments | None = None
    ) -> tuple[Tensor, None]:
        rows = functional.pad(inputs.gather(), (0, 0, 0, 1))
        places = segments.offsets[:-1, None] + torch.arange(N_CHARACTERS, device=rows.device)
        places = torch.where(places < segments.offsets[1:, None], places, segments.n_rows)
        parts = (functional.embedding(part, rows).mT for part in places.split(UNITS_AT_ONCE))
        return torch.cat([self.layers(part) for part in parts]), None
