"""Attention pooling with a hand-written backward pass, which makes few passes over the states."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from docstrata.ragged.batch import Segments
from docstrata.ragged.cpu.rows import sum_rows
from docstrata.ragged.pooling import group_softmax, segment_sum


class Attention(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, states: Tensor, weight: Tensor, bias: Tensor, context: Tensor, segments: Segments
    ) -> tuple[Tensor, Tensor]:
        keys = torch.addmm(bias, states, weight.T).tanh_()
        weights = group_softmax(keys @ context, segments.owners, len(segments))
        ctx.segments = segments
        ctx.save_for_backward(states, weight, context, keys, weights)
        ctx.mark_non_differentiable(weights)
        return sum_rows(states, torch.arange(len(states)), segments.offsets, weights), weights

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_pooled: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        (states, weight, context, keys, weights), segments = ctx.saved_tensors, ctx.segments
        d_states = d_pooled.index_select(0, segments.owners).mul_(weights[:, None])
        scratch = d_states * states
        d_scores = scratch.sum(1)
        d_scores -= weights * segment_sum(d_scores, segments)[segments.owners]
        # The context vector scales columns, so it is applied to the small matrices instead.
        d_keys = torch.ops.aten.tanh_backward.grad_input(
            d_scores[:, None].expand_as(keys), keys, grad_input=scratch
        )
        d_states.addmm_(d_keys, context[:, None] * weight)
        d_weight, d_bias = context[:, None] * (d_keys.T @ states), context * d_keys.sum(0)
        return d_states, d_weight, d_bias, d_scores @ keys, None
