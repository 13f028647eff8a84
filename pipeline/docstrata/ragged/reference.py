"""The operations in plain PyTorch: what a faster backend must equal, and the benchmark's baseline."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import PackedSequence

from docstrata.ragged.batch import Forest, Rows, Segments
from docstrata.ragged.pooling import group_softmax, last_states, segment_max, segment_mean, segment_sum

_POOLERS = {"mean": segment_mean, "max": segment_max, "last": last_states}


class ReferenceBackend:
    """A backend is one way to compute the layers. It holds no weights, so a model runs on any backend."""

    name = "reference"

    def gather(self, rows: Rows) -> Tensor:
        return rows.gather()

    def dropout(self, rows: Tensor, rate: float) -> Tensor:
        return functional.dropout(rows, rate)

    def recur(self, rnn: nn.GRU | nn.LSTM, inputs: Rows, segments: Segments) -> Tensor:
        """[rows, 2 * hidden]: a one-layer bidirectional RNN over each segment, from a zero state."""
        if not segments.n_rows:
            return inputs.table.new_zeros(0, 2 * rnn.hidden_size)
        steps = segments.steps
        slots = steps.starts[segments.positions] + steps.ranks
        order = slots.argsort()
        packed = Rows(inputs.table, order if inputs.index is None else inputs.index[order]).gather()
        return rnn(PackedSequence(packed, torch.tensor(steps.sizes)))[0].data.index_select(0, slots)

    def attend(
        self, states: Tensor, projection: nn.Linear, context: Tensor, segments: Segments
    ) -> tuple[Tensor, Tensor]:
        """Attention pooling: [segments, width], and the weights, [rows], which carry no gradient."""
        weights = group_softmax(projection(states).tanh() @ context, segments.owners, len(segments))
        return segment_sum(weights[:, None] * states, segments), weights.detach()

    def pool(self, states: Tensor, segments: Segments, pooling: str) -> Tensor:
        """[segments, width], by mean, max or last."""
        return _POOLERS[pooling](states, segments)

    def convolve(self, convolution: nn.Conv1d, inputs: Rows, segments: Segments, causal: bool) -> Tensor:
        """[rows, filters]. The window reads zeros past a segment's edge."""
        rows, shifts = inputs.gather(), tap_shifts(convolution, causal)
        if not segments.n_rows:
            return rows.new_zeros(0, convolution.out_channels)
        # Segments are laid end to end with just enough zeros between them.
        before, after = -shifts[0], shifts[-1]
        gap = max(before, after)
        slots = torch.arange(len(rows), device=rows.device) + gap * segments.owners
        spaced = rows.new_zeros(before + len(rows) + gap * (len(segments) - 1) + after, rows.shape[1])
        return convolution(spaced.index_copy(0, slots + before, rows).T).T.index_select(0, slots)

    def convolve_and_rectify(
        self, convolutions: Sequence[nn.Conv1d], inputs: Rows, segments: Segments, causal: bool
    ) -> Tensor:
        """ReLU of the convolutions' outputs, side by side."""
        outputs = [self.convolve(each, inputs, segments, causal) for each in convolutions]
        return torch.cat(outputs, 1).relu_() if len(outputs) > 1 else outputs[0].relu()

    def compose(
        self,
        units: Tensor,
        forest: Forest,
        documents: Segments,
        attention: Tensor,
        relations: Tensor | None,
        softmax: bool,
    ) -> tuple[Tensor, Tensor]:
        """v_i = tanh(e_i + sum over children j of a_ij W_r v_j), with a_ij from e_i' W_a v_j.

        units: [units, width]; attention: [width, width]; relations: [relations, width, width] or None.
        Returns each v, [units, width], and each unit's a to its head, [units]: 1 at a root, no gradient.
        """
        if not len(units):
            return units, units.new_zeros(0)
        order, sizes = forest.depths.argsort(stable=True), forest.depths.bincount()
        slots = order.argsort()
        within_level = slots - (sizes.cumsum(0) - sizes)[forest.depths]
        counts, ordered = sizes.tolist(), units.index_select(0, order)
        levels, queries = ordered.split(counts), (ordered @ attention).split(counts)
        parents = within_level[forest.heads[order]].split(counts)
        labels = forest.relations[order].split(counts)

        vectors, weights = [levels[-1].tanh()], []
        for depth in range(len(counts) - 1, 0, -1):
            children, heads = vectors[-1], parents[depth]
            scores = (queries[depth - 1].index_select(0, heads) * children).sum(1)
            weights.append(group_softmax(scores, heads, counts[depth - 1]) if softmax else scores.sigmoid())
            if relations is not None:
                # One product with every relation's matrix is quicker than gathering a matrix per child.
                under_each = functional.linear(children, relations.flatten(0, 1)).view(-1, units.shape[1])
                first = torch.arange(counts[depth], device=units.device) * len(relations)
                children = under_each.index_select(0, first + labels[depth])
            vectors.append(levels[depth - 1].index_add(0, heads, weights[-1][:, None] * children).tanh())
        weights.append(units.new_ones(counts[0]))
        return torch.cat(vectors[::-1]).index_select(0, slots), torch.cat(weights[::-1]).detach()[slots]


def tap_shifts(convolution: nn.Conv1d, causal: bool) -> list[int]:
    """Where each tap reads, relative to the output row. An even, centred window reaches further ahead."""
    width, dilation = convolution.kernel_size[0], convolution.dilation[0]
    first = width - 1 if causal else (width - 1) // 2
    return [(tap - first) * dilation for tap in range(width)]


def both_directions(rnn: nn.GRU | nn.LSTM, name: str) -> Tensor:
    """[2, ...]: one of weight_ih, weight_hh, bias_ih and bias_hh, forward then backward."""
    return torch.stack([getattr(rnn, f"{name}_l0"), getattr(rnn, f"{name}_l0_reverse")])
