"""Attention pooling: a program per segment does all that follows the projection's matrix product."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.autograd.function import once_differentiable

from docstrata.ragged.gpu.activations import tanh
from docstrata.ragged.gpu.launch import launch

TILE_VALUES = 2048


@triton.jit
def attention_forward(
    states: tl.tensor,
    keys: tl.tensor,
    bias: tl.tensor,
    context: tl.tensor,
    offsets: tl.tensor,
    scores: tl.tensor,
    weights: tl.tensor,
    pooled: tl.tensor,
    width: tl.constexpr,
    tile: tl.constexpr,
    chunk: tl.constexpr,
) -> None:
    """An online softmax: when a chunk of rows raises the peak, the sums so far are scaled down to it."""
    segment, columns = tl.program_id(0).to(tl.int64), tl.arange(0, tile)
    start, end, inside = tl.load(offsets + segment), tl.load(offsets + segment + 1), columns < width
    shift, query = tl.load(bias + columns, inside, 0.0), tl.load(context + columns, inside, 0.0)
    peak, mass = tl.full((), -float("inf"), tl.float32), tl.full((), 0, tl.float32)
    total = tl.full((tile,), 0, tl.float32)
    first = start
    while first < end:
        rows = first + tl.arange(0, chunk)
        at, live = rows[:, None] * width + columns[None, :], (rows < end)[:, None] & inside[None, :]
        score = tl.sum(tanh(tl.load(keys + at, live, 0.0) + shift[None, :]) * query[None, :], 1)
        score = tl.where(rows < end, score, -float("inf"))
        tl.store(scores + rows, score, rows < end)
        new_peak = tl.maximum(peak, tl.max(score, 0))
        share, decay = tl.exp(score - new_peak), tl.exp(peak - new_peak)
        total = total * decay + tl.sum(share[:, None] * tl.load(states + at, live, 0.0), 0)
        peak, mass = new_peak, mass * decay + tl.sum(share, 0)
        first += chunk
    tl.store(pooled + segment * width + columns, total / tl.where(end > start, mass, 1.0), inside)
    tl.debug_barrier()  # the scores are read back by other threads
    first = start
    while first < end:
        places = first + columns
        stored = tl.load(scores + places, places < end, -float("inf"))
        tl.store(weights + places, tl.exp(stored - peak) / mass, places < end)
        first += tile


@triton.jit
def attention_backward(
    d_pooled: tl.tensor,
    states: tl.tensor,
    keys: tl.tensor,
    bias: tl.tensor,
    context: tl.tensor,
    offsets: tl.tensor,
    weights: tl.tensor,
    pooled: tl.tensor,
    d_states: tl.tensor,
    d_keys: tl.tensor,
    d_vectors: tl.tensor,
    width: tl.constexpr,
    tile: tl.constexpr,
    chunk: tl.constexpr,
) -> None:
    """d_vectors, [segments, 2, width], gets each segment's part of the bias's and the context's gradients."""
    segment, columns = tl.program_id(0).to(tl.int64), tl.arange(0, tile)
    first, end, inside = tl.load(offsets + segment), tl.load(offsets + segment + 1), columns < width
    shift, query = tl.load(bias + columns, inside, 0.0), tl.load(context + columns, inside, 0.0)
    d_output = tl.load(d_pooled + segment * width + columns, inside, 0.0)[None, :]
    output = tl.load(pooled + segment * width + columns, inside, 0.0)[None, :]
    d_bias, d_context = tl.full((chunk, tile), 0, tl.float32), tl.full((chunk, tile), 0, tl.float32)
    while first < end:
        rows = first + tl.arange(0, chunk)
        at, live = rows[:, None] * width + columns[None, :], (rows < end)[:, None] & inside[None, :]
        d_state = tl.load(weights + rows, rows < end, 0.0)[:, None] * d_output
        d_score = tl.sum(d_state * (tl.load(states + at, live, 0.0) - output), 1)[:, None]
        key = tanh(tl.load(keys + at, live, 0.0) + shift[None, :])
        d_key = d_score * query[None, :] * (1 - key * key)
        tl.store(d_states + at, d_state, live)
        tl.store(d_keys + at, d_key, live)
        d_bias += d_key
        d_context += d_score * key
        first += chunk
    tl.store(d_vectors + 2 * segment * width + columns, tl.sum(d_bias, 0), inside)
    tl.store(d_vectors + (2 * segment + 1) * width + columns, tl.sum(d_context, 0), inside)


def _layout(width: int) -> dict[str, int]:
    tile = max(32, triton.next_power_of_2(width))
    return {"width": width, "tile": tile, "chunk": TILE_VALUES // tile, "num_warps": 4}


class Attention(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, states: Tensor, weight: Tensor, bias: Tensor, context: Tensor, offsets: Tensor
    ) -> tuple[Tensor, Tensor]:
        states, (n_rows, width) = states.contiguous(), states.shape
        keys, pooled = states @ weight.T, states.new_empty(len(offsets) - 1, width)
        scores, weights = states.new_empty(n_rows), states.new_empty(n_rows)
        inputs = (states, keys, bias, context, offsets)
        launch(attention_forward, (len(pooled),), *inputs, scores, weights, pooled, **_layout(width))
        ctx.save_for_backward(weight, *inputs, weights, pooled)
        ctx.mark_non_differentiable(weights)
        ctx.set_materialize_grads(False)
        return pooled, weights

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_pooled: Tensor, _: None) -> tuple[Tensor | None, ...]:
        (weight, states, *saved), (n_segments, width) = ctx.saved_tensors, d_pooled.shape
        d_states, d_keys = torch.empty_like(states), torch.empty_like(states)
        d_vectors = states.new_empty(n_segments, 2, width)
        launch(
            attention_backward,
            (n_segments,),
            *(d_pooled.contiguous(), states, *saved, d_states, d_keys, d_vectors),
            **_layout(width),
        )
        d_bias, d_context = d_vectors.sum(0)
        return d_states.addmm_(d_keys, weight), d_keys.T @ states, d_bias, d_context, None
