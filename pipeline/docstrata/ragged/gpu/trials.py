"""Run one operation of a backend on seeded inputs, and measure how far it is from the reference."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from docstrata.ragged.batch import Forest, Rows, Segments
from docstrata.ragged.reference import ReferenceBackend

# Below this the error is absolute. The right answer can be zero, as for the gradient of a softmax of one.
SMALLEST_NORM = 1.0


@dataclass(frozen=True)
class Trial:
    operation: str  # the name of a path's method
    arguments: tuple[Any, ...]

    def run(self, backend: ReferenceBackend, device: torch.device, dtype: torch.dtype) -> list[Tensor]:
        """The outputs, then the gradient of a fixed weighted sum for every input and weight."""
        leaves: list[Tensor] = []
        arguments = [_place(argument, device, dtype, leaves) for argument in self.arguments]
        result = getattr(backend, self.operation)(*arguments)
        outputs = list(result) if isinstance(result, tuple) else [result]
        if not outputs[0].requires_grad:  # no rows
            return outputs
        probe = torch.randn(outputs[0].shape, generator=torch.Generator().manual_seed(0)).to(outputs[0])
        return [*outputs, *torch.autograd.grad(outputs[0], leaves, probe, materialize_grads=True)]

    def error(self, backend: ReferenceBackend, device: torch.device) -> float:
        """The worst relative error against the reference in float64 on the CPU. NaN if any value is."""
        expected = self.run(ReferenceBackend(), torch.device("cpu"), torch.float64)
        errors = [
            (got.detach().cpu() - wanted.detach()).norm() / wanted.detach().norm().clamp(min=SMALLEST_NORM)
            for got, wanted in zip(self.run(backend, device, torch.float32), expected, strict=True)
        ]
        return float(torch.stack(errors).max())


def recurrence_trial(lengths: Sequence[int], lstm: bool, hidden: int) -> Trial:
    with _seeded():
        rnn = (nn.LSTM if lstm else nn.GRU)(8, hidden, bidirectional=True)
        return Trial("recur", (rnn, Rows(torch.randn(sum(lengths), 8)), Segments.of_lengths(lengths)))


def attention_trial(lengths: Sequence[int], width: int) -> Trial:
    with _seeded():
        states, context = torch.randn(sum(lengths), width), torch.randn(width) / width**0.5
        return Trial("attend", (states, nn.Linear(width, width), context, Segments.of_lengths(lengths)))


def convolution_trial(lengths: Sequence[int], filters: int, taps: int, dilation: int, causal: bool) -> Trial:
    with _seeded():
        layer, rows = nn.Conv1d(8, filters, taps, dilation=dilation), Rows(torch.randn(sum(lengths), 8))
        return Trial("convolve", (layer, rows, Segments.of_lengths(lengths), causal))


def tree_trial(lengths: Sequence[int], width: int, related: bool, softmax: bool, reach: int = 4) -> Trial:
    """In a shuffled order, each unit's head is one of the `reach` before it. A reach of 1 gives chains."""
    with _seeded():
        documents, n_relations = Segments.of_lengths(lengths), 3
        shuffled = (documents.owners + torch.rand(documents.n_rows, dtype=torch.float64)).argsort()
        back = torch.randint(1, reach + 1, shuffled.shape).minimum(documents.positions)
        heads = torch.empty_like(shuffled)
        heads[shuffled] = torch.where(back > 0, shuffled[torch.arange(len(back)) - back], -1)
        forest = Forest(heads, torch.randint(n_relations, heads.shape))
        units, attention = torch.randn(len(heads), width), torch.randn(width, width) / width
        relations = torch.randn(n_relations, width, width) / width**0.5 if related else None
        return Trial("compose", (units, forest, documents, attention, relations, softmax))


@contextmanager
def _seeded() -> Iterator[None]:
    """A trial must not move the generators that training draws from."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        yield


def _place(argument: Any, device: torch.device, dtype: torch.dtype, leaves: list[Tensor]) -> Any:
    """A copy on the device. What takes a gradient is added to `leaves`."""
    if isinstance(argument, Rows):
        index = None if argument.index is None else argument.index.to(device)
        return Rows(_place(argument.table, device, dtype, leaves), index)
    if isinstance(argument, Tensor):
        leaves.append(argument.to(device, dtype, copy=True).requires_grad_())
        return leaves[-1]
    if isinstance(argument, nn.Module):
        module = copy.deepcopy(argument).to(device, dtype)
        leaves.extend(module.parameters())
        return module
    return argument.to(device) if isinstance(argument, Segments | Forest) else argument
