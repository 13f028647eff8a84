"""The other ways in which an expert runs nn.GRU, nn.LSTM and nn.Conv1d: padded, whole or in groups by length.

As in most padded code, an RNN's backward direction reads the padding. That only flatters the baseline.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from docstrata.ragged.batch import Rows, Segments
from docstrata.ragged.reference import ReferenceBackend, tap_shifts


class PaddedBackend(ReferenceBackend):
    def __init__(self, by_length: bool) -> None:
        self.by_length = by_length
        self.name = "padded by length" if by_length else "padded"

    def recur(self, rnn: nn.GRU | nn.LSTM, inputs: Rows, segments: Segments) -> Tensor:
        return self._apply(lambda block: rnn(block)[0], inputs.gather(), segments, time_major=True)

    def convolve(self, convolution: nn.Conv1d, inputs: Rows, segments: Segments, causal: bool) -> Tensor:
        shifts = tap_shifts(convolution, causal)

        def layer(block: Tensor) -> Tensor:
            # Taps that would read only padding are left out. oneDNN and cuDNN prefer channels last.
            taps = [tap for tap, shift in enumerate(shifts) if abs(shift) < block.shape[1]]
            block = functional.pad(block, (0, 0, -shifts[taps[0]], shifts[taps[-1]])).mT[:, :, None]
            weight = convolution.weight[:, :, None, taps[0] : taps[-1] + 1]
            dilation = (1, *convolution.dilation)
            return functional.conv2d(block, weight, convolution.bias, dilation=dilation)[:, :, 0].mT

        return self._apply(layer, inputs.gather(), segments, time_major=False)

    def _apply(
        self, layer: Callable[[Tensor], Tensor], rows: Tensor, segments: Segments, time_major: bool
    ) -> Tensor:
        if (key := (self.name, time_major)) not in segments.derived:
            segments.derived[key] = self._lay_out(segments, time_major)
        slots, shapes = segments.derived[key]
        sizes = [first * second for first, second in shapes]
        blocks = rows.new_zeros(sum(sizes), rows.shape[1]).index_copy(0, slots, rows).split(sizes)
        outputs = [
            layer(block.view(*shape, -1)).flatten(0, 1) for block, shape in zip(blocks, shapes, strict=True)
        ]
        return torch.cat(outputs).index_select(0, slots)

    def _lay_out(self, segments: Segments, time_major: bool) -> tuple[Tensor, list[tuple[int, int]]]:
        lengths = segments.lengths
        # Lengths within a group differ by a factor of 1.6 at most, above 4.
        groups = (lengths.clamp(min=4).log2() * 1.5).ceil() * self.by_length
        starts, strides, shapes, total = torch.empty_like(lengths), torch.empty_like(lengths), [], 0
        for group in groups.unique():
            members = (groups == group).nonzero().flatten()
            count, longest = len(members), max(int(lengths[members].max()), 1)
            spacing = 1 if time_major else longest
            starts[members] = total + torch.arange(count, device=lengths.device) * spacing
            strides[members] = count if time_major else 1
            shapes.append((longest, count) if time_major else (count, longest))
            total += count * longest
        return starts[segments.owners] + segments.positions * strides[segments.owners], shapes
