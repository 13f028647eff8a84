"""Pool by attention. One program for each segment does all that follows the projection's matrix product."""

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
    """Fill `pooled` and `weights` by an online softmax. `scores` is scratch.

    When a chunk of rows raises the peak, the sums so far are scaled down to it.
    """
    segment = tl.program_id(0).to(tl.int64)
    columns = tl.arange(0, tile)
    start = tl.load(offsets + segment)
    end = tl.load(offsets + segment + 1)
    inside = columns < width
    key_bias = tl.load(bias + columns, inside, 0.0)
    query = tl.load(context + columns, inside, 0.0)
    peak = tl.full((), -float("inf"), tl.float32)
    mass = tl.full((), 0, tl.float32)
    total = tl.full((tile,), 0, tl.float32)

    first = start
    while first < end:
        rows = first + tl.arange(0, chunk)
        indices = rows[:, None] * width + columns[None, :]
        live = (rows < end)[:, None] & inside[None, :]
        score = tl.sum(tanh(tl.load(keys + indices, live, 0.0) + key_bias[None, :]) * query[None, :], 1)
        score = tl.where(rows < end, score, -float("inf"))
        tl.store(scores + rows, score, rows < end)
        new_peak = tl.maximum(peak, tl.max(score, 0))
        unscaled = tl.exp(score - new_peak)
        decay = tl.exp(peak - new_peak)
        total = total * decay + tl.sum(unscaled[:, None] * tl.load(states + indices, live, 0.0), 0)
        peak = new_peak
        mass = mass * decay + tl.sum(unscaled, 0)
        first += chunk
    tl.store(pooled + segment * width + columns, total / tl.where(end > start, mass, 1.0), inside)

    tl.debug_barrier()  # the scores are read back by other threads
    first = start
    while first < end:
        tile_rows = first + columns
        stored = tl.load(scores + tile_rows, tile_rows < end, -float("inf"))
        tl.store(weights + tile_rows, tl.exp(stored - peak) / mass, tile_rows < end)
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
    """Fill the gradients of the states, through the weighted sum alone, and of the keys.

    `d_vectors`, [segments, 2, width], gets each segment's part of the bias's and the context's gradients.
    """
    segment = tl.program_id(0).to(tl.int64)
    columns = tl.arange(0, tile)
    first = tl.load(offsets + segment)
    end = tl.load(offsets + segment + 1)
    inside = columns < width
    key_bias = tl.load(bias + columns, inside, 0.0)
    query = tl.load(context + columns, inside, 0.0)
    d_output = tl.load(d_pooled + segment * width + columns, inside, 0.0)[None, :]
    output = tl.load(pooled + segment * width + columns, inside, 0.0)[None, :]
    d_bias = tl.full((chunk, tile), 0, tl.float32)
    d_context = tl.full((chunk, tile), 0, tl.float32)

    while first < end:
        rows = first + tl.arange(0, chunk)
        indices = rows[:, None] * width + columns[None, :]
        live = (rows < end)[:, None] & inside[None, :]
        d_state = tl.load(weights + rows, rows < end, 0.0)[:, None] * d_output
        d_score = tl.sum(d_state * (tl.load(states + indices, live, 0.0) - output), 1)[:, None]
        key = tanh(tl.load(keys + indices, live, 0.0) + key_bias[None, :])
        d_key = d_score * query[None, :] * (1 - key * key)
        tl.store(d_states + indices, d_state, live)
        tl.store(d_keys + indices, d_key, live)
        d_bias += d_key
        d_context += d_score * key
        first += chunk
    tl.store(d_vectors + 2 * segment * width + columns, tl.sum(d_bias, 0), inside)
    tl.store(d_vectors + (2 * segment + 1) * width + columns, tl.sum(d_context, 0), inside)


def _layout(width: int) -> dict[str, int]:
    tile = max(32, triton.next_power_of_2(width))
    return {"width": width, "tile": tile, "chunk": TILE_VALUES // tile, "num_warps": 4}


class Attention(torch.autograd.Function):
    """This computes `ReferenceBackend.attend` from the projection's weight and bias."""

    @staticmethod
    def forward(
        ctx: Any, states: Tensor, weight: Tensor, bias: Tensor, context: Tensor, offsets: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the pooled states, [segments, width], and each row's weight."""
        states = states.contiguous()
        n_rows, width = states.shape
        keys = states @ weight.T  # the kernels add the bias
        pooled = states.new_empty(len(offsets) - 1, width)
        scores = states.new_empty(n_rows)
        weights = states.new_empty(n_rows)
        inputs = (states, keys, bias, context, offsets)
        launch(attention_forward, (len(pooled),), *inputs, scores, weights, pooled, **_layout(width))
        ctx.save_for_backward(weight, *inputs, weights, pooled)
        ctx.mark_non_differentiable(weights)
        ctx.set_materialize_grads(False)
        return pooled, weights

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_pooled: Tensor, _: None) -> tuple[Tensor | None, ...]:
        """Return the gradients of the states, the projection's weight and bias, and the context."""
        weight, states, keys, bias, context, offsets, weights, pooled = ctx.saved_tensors
        n_segments, width = d_pooled.shape
        d_states = torch.empty_like(states)
        d_keys = torch.empty_like(states)
        d_vectors = states.new_empty(n_segments, 2, width)
        launch(
            attention_backward,
            (n_segments,),
            d_pooled.contiguous(),
            states,
            keys,
            bias,
            context,
            offsets,
            weights,
            pooled,
            d_states,
            d_keys,
            d_vectors,
            **_layout(width),
        )
        d_bias, d_context = d_vectors.sum(0)
        d_states.addmm_(d_keys, weight)
        d_weight = d_keys.T @ states
        return d_states, d_weight, d_bias, d_context, None
