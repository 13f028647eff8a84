"""Run nn.GRU, nn.LSTM and nn.Conv1d as an expert might: padded, either whole or in groups by length.

As in most padded code, an RNN's backward direction reads the padding. That only flatters the baseline.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from docstrata.ragged.batch import Rows, Segments
from docstrata.ragged.reference import ReferenceBackend, tap_shifts


class PaddedBackend(ReferenceBackend):
    """This backend pads each group of segments to the length of its longest."""

    def __init__(self, by_length: bool) -> None:
        self.by_length = by_length
        self.name = "padded by length" if by_length else "padded"

    def recur(self, rnn: nn.GRU | nn.LSTM, inputs: Rows, segments: Segments) -> Tensor:
        """Run the RNN over padded blocks of the shape [steps, segments, width]."""
        return self._apply(lambda block: rnn(block)[0], inputs.gather(), segments, time_major=True)

    def convolve(self, convolution: nn.Conv1d, inputs: Rows, segments: Segments, causal: bool) -> Tensor:
        """Run the convolution over padded blocks of the shape [segments, steps, width]."""
        shifts = tap_shifts(convolution, causal)

        def layer(block: Tensor) -> Tensor:
            # Taps that would read only padding are left out. oneDNN and cuDNN prefer channels last.
            taps = [tap for tap, shift in enumerate(shifts) if abs(shift) < block.shape[1]]
            first = taps[0]
            last = taps[-1]
            padded = functional.pad(block, (0, 0, -shifts[first], shifts[last]))
            image = padded.mT[:, :, None]  # [segments, width, 1, steps]
            weight = convolution.weight[:, :, None, first : last + 1]
            outputs = functional.conv2d(image, weight, convolution.bias, dilation=(1, *convolution.dilation))
            return outputs[:, :, 0].mT

        return self._apply(layer, inputs.gather(), segments, time_major=False)

    def _apply(
        self, layer: Callable[[Tensor], Tensor], rows: Tensor, segments: Segments, time_major: bool
    ) -> Tensor:
        key = (self.name, time_major)
        if key not in segments.derived:
            segments.derived[key] = self._lay_out(segments, time_major)
        slots, shapes = segments.derived[key]
        sizes = [first * second for first, second in shapes]
        blocks = rows.new_zeros(sum(sizes), rows.shape[1]).index_copy(0, slots, rows).split(sizes)
        outputs = [
            layer(block.view(*shape, -1)).flatten(0, 1) for block, shape in zip(blocks, shapes, strict=True)
        ]
        return torch.cat(outputs).index_select(0, slots)

    def _lay_out(self, segments: Segments, time_major: bool) -> tuple[Tensor, list[tuple[int, int]]]:
        """Return each row's slot in the padded blocks, laid end to end, and each block's first two sizes."""
        lengths = segments.lengths
        groups = torch.zeros_like(lengths)
        if self.by_length:
            # Lengths within a group differ by a factor of 1.6 at most, above 4.
            groups = (lengths.clamp(min=4).log2() * 1.5).ceil()
        starts = torch.empty_like(lengths)
        strides = torch.empty_like(lengths)
        shapes = []
        total = 0
        for group in groups.unique():
            members = (groups == group).nonzero().flatten()
            count = len(members)
            longest = max(int(lengths[members].max()), 1)
            ranks = torch.arange(count, device=lengths.device)
            if time_major:
                starts[members] = total + ranks
                strides[members] = count
                shapes.append((longest, count))
            else:
                starts[members] = total + ranks * longest
                strides[members] = 1
                shapes.append((count, longest))
            total += count * longest
        return starts[segments.owners] + segments.positions * strides[segments.owners], shapes
