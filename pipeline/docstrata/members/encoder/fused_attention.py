"""Export a transformer's attention as one ONNX Runtime operator, which never stores the matrix of weights."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

# In these, every piece attends to every other, with no bias for their distance.
PLAIN_ARCHITECTURES = {"bert", "camembert", "distilbert", "roberta", "xlm-roberta"}


@contextmanager
def fused_attention(model: Any) -> Iterator[None]:
    """Let the model trace to the fused operator, for one window at a time. Other architectures stay."""
    from transformers import AttentionInterface

    if model.config.model_type not in PLAIN_ARCHITECTURES or getattr(model.config, "is_decoder", False):
        yield
        return
    AttentionInterface.register("onnx_runtime", _attend)
    model.set_attn_implementation("onnx_runtime")
    try:
        yield
    finally:
        model.set_attn_implementation("eager")


def _attend(
    _module: Any, query: Tensor, key: Tensor, value: Tensor, _mask: Any, scaling: float, **_: Any
) -> tuple[Tensor, None]:
    # Each input is [1, heads, pieces, width].
    heads = int(query.shape[1])
    width = int(query.shape[3])
    joined = [tensor.transpose(1, 2).reshape(1, -1, heads * width) for tensor in (query, key, value)]
    return _MultiHeadAttention.apply(*joined, heads, float(scaling)), None


class _MultiHeadAttention(torch.autograd.Function):
    @staticmethod
    def forward(_context: Any, query: Tensor, key: Tensor, value: Tensor, heads: int, scale: float) -> Tensor:
        by_head = [tensor.unflatten(2, (heads, -1)).transpose(1, 2) for tensor in (query, key, value)]
        attended = torch.nn.functional.scaled_dot_product_attention(
            by_head[0], by_head[1], by_head[2], scale=scale
        )
        return attended.transpose(1, 2).flatten(2)

    @staticmethod
    def symbolic(graph: Any, query: Any, key: Any, value: Any, heads: int, scale: float) -> Any:
        operator = "com.microsoft::MultiHeadAttention"
        return graph.op(operator, query, key, value, num_heads_i=heads, scale_f=scale).setType(query.type())
