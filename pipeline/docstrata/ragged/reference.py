"""Compute the layers in plain PyTorch. A faster backend must equal this, and is timed against it."""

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
        """Return the rows as one tensor, through which gradients reach their table."""
        return rows.gather()

    def dropout(self, rows: Tensor, rate: float) -> Tensor:
        """Set values to zero at this rate, and scale up the rest. Call it only in training."""
        return functional.dropout(rows, rate)

    def recur(self, rnn: nn.GRU | nn.LSTM, inputs: Rows, segments: Segments) -> Tensor:
        """Run a one-layer bidirectional RNN over each segment from a zero state, for [rows, 2 * hidden]."""
        if not segments.n_rows:
            return inputs.table.new_zeros(0, 2 * rnn.hidden_size)
        steps = segments.steps
        slots = steps.starts[segments.positions] + steps.ranks  # each row's index in time-major order
        order = slots.argsort()
        if inputs.index is not None:
            order = inputs.index[order]
        packed = PackedSequence(Rows(inputs.table, order).gather(), torch.tensor(steps.sizes))
        states, _ = rnn(packed)
        return states.data.index_select(0, slots)

    def attend(
        self, states: Tensor, projection: nn.Linear, context: Tensor, segments: Segments
    ) -> tuple[Tensor, Tensor]:
        """Pool by attention. Return [segments, width], and each row's weight, which carries no gradient."""
        scores = projection(states).tanh() @ context
        weights = group_softmax(scores, segments.owners, len(segments))
        return segment_sum(weights[:, None] * states, segments), weights.detach()

    def pool(self, states: Tensor, segments: Segments, pooling: str) -> Tensor:
        """Pool by "mean", "max" or "last", and return [segments, width]."""
        return _POOLERS[pooling](states, segments)

    def convolve(self, convolution: nn.Conv1d, inputs: Rows, segments: Segments, causal: bool) -> Tensor:
        """Return [rows, filters]. The window reads zeros past a segment's edge."""
        rows = inputs.gather()
        if not segments.n_rows:
            return rows.new_zeros(0, convolution.out_channels)
        # Segments are laid end to end with just enough zeros between them.
        shifts = tap_shifts(convolution, causal)
        before = -shifts[0]
        after = shifts[-1]
        gap = max(before, after)
        slots = torch.arange(len(rows), device=rows.device) + gap * segments.owners
        spaced = rows.new_zeros(before + len(rows) + gap * (len(segments) - 1) + after, rows.shape[1])
        spaced = spaced.index_copy(0, slots + before, rows)
        return convolution(spaced.T).T.index_select(0, slots)

    def convolve_and_rectify(
        self, convolutions: Sequence[nn.Conv1d], inputs: Rows, segments: Segments, causal: bool
    ) -> Tensor:
        """Return the ReLU of the convolutions' outputs, side by side."""
        outputs = [self.convolve(convolution, inputs, segments, causal) for convolution in convolutions]
        if len(outputs) == 1:
            return outputs[0].relu()
        return torch.cat(outputs, 1).relu_()

    def add_and_rectify(self, rows: Tensor, residual: Tensor) -> Tensor:
        """Return the ReLU of the sum."""
        return (rows + residual).relu_()

    def compose(
        self,
        units: Tensor,
        forest: Forest,
        documents: Segments,
        attention: Tensor,
        relations: Tensor | None,
        softmax: bool,
    ) -> tuple[Tensor, Tensor]:
        """Compute v_i = tanh(e_i + sum over children j of a_ij W_r v_j), with a_ij from e_i' W_a v_j.

        units: [units, width]; attention: [width, width]; relations: [relations, width, width] or None.
        Return each v, [units, width], and each unit's a to its head, [units]: 1 at a root, no gradient.
        """
        if not len(units):
            return units, units.new_zeros(0)
        order = forest.depths.argsort(stable=True)
        sizes = forest.depths.bincount()
        slots = order.argsort()
        within_level = slots - (sizes.cumsum(0) - sizes)[forest.depths]
        counts = sizes.tolist()
        ordered = units.index_select(0, order)
        # Each of these has a tensor for each depth.
        levels = ordered.split(counts)
        queries = (ordered @ attention).split(counts)
        parents = within_level[forest.heads[order]].split(counts)
        labels = forest.relations[order].split(counts)

        # These two grow from the deepest level up.
        vectors = [levels[-1].tanh()]
        weights = []
        for depth in range(len(counts) - 1, 0, -1):
            children = vectors[-1]
            heads = parents[depth]
            scores = (queries[depth - 1].index_select(0, heads) * children).sum(1)
            if softmax:
                weights.append(group_softmax(scores, heads, counts[depth - 1]))
            else:
                weights.append(scores.sigmoid())
            if relations is not None:
                children = _through_relations(children, labels[depth], relations)
            vectors.append(levels[depth - 1].index_add(0, heads, weights[-1][:, None] * children).tanh())
        weights.append(units.new_ones(counts[0]))
        return torch.cat(vectors[::-1]).index_select(0, slots), torch.cat(weights[::-1]).detach()[slots]


def _through_relations(children: Tensor, labels: Tensor, relations: Tensor) -> Tensor:
    """Multiply each child by its relation's matrix."""
    # One product with every relation's matrix is quicker than gathering a matrix for each child.
    products = functional.linear(children, relations.flatten(0, 1)).view(-1, children.shape[1])
    first_products = torch.arange(len(children), device=children.device) * len(relations)
    return products.index_select(0, first_products + labels)


def tap_shifts(convolution: nn.Conv1d, causal: bool) -> list[int]:
    """Return where each tap reads, from the output row. An even, centred window reaches further ahead."""
    width = convolution.kernel_size[0]
    dilation = convolution.dilation[0]
    n_before = width - 1 if causal else (width - 1) // 2
    return [(tap - n_before) * dilation for tap in range(width)]


def both_directions(rnn: nn.GRU | nn.LSTM, name: str) -> Tensor:
    """Stack the forward and the backward values of weight_ih, weight_hh, bias_ih or bias_hh."""
    return torch.stack([getattr(rnn, f"{name}_l0"), getattr(rnn, f"{name}_l0_reverse")])
