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
INPUT_WIDTH = 8
N_RELATIONS = 3


@dataclass(frozen=True)
class Trial:
    """A trial is one call of a backend's method, which can be repeated on any device."""

    operation: str  # the method's name
    arguments: tuple[Any, ...]

    def run(self, backend: ReferenceBackend, device: torch.device, dtype: torch.dtype) -> list[Tensor]:
        """Return the outputs, then the gradient of a fixed weighted sum for every input and weight."""
        leaves: list[Tensor] = []
        arguments = [_copy_to(argument, device, dtype, leaves) for argument in self.arguments]
        result = getattr(backend, self.operation)(*arguments)
        outputs = list(result) if isinstance(result, tuple) else [result]
        if not outputs[0].requires_grad:  # no rows
            return outputs
        probe = torch.randn(outputs[0].shape, generator=torch.Generator().manual_seed(0)).to(outputs[0])
        gradients = torch.autograd.grad(outputs[0], leaves, probe, materialize_grads=True)
        return [*outputs, *gradients]

    def error(self, backend: ReferenceBackend, device: torch.device) -> float:
        """Return the worst relative error against the reference in float64, or NaN if any value is NaN."""
        expected = self.run(ReferenceBackend(), torch.device("cpu"), torch.float64)
        found = self.run(backend, device, torch.float32)
        errors = []
        for got, wanted in zip(found, expected, strict=True):
            distance = (got.detach().cpu() - wanted.detach()).norm()
            errors.append(distance / wanted.detach().norm().clamp(min=SMALLEST_NORM))
        return float(torch.stack(errors).max())


def recurrence_trial(lengths: Sequence[int], lstm: bool, hidden: int) -> Trial:
    """Make a trial of a GRU or an LSTM, on segments of these lengths."""
    cell = nn.LSTM if lstm else nn.GRU
    with _seeded():
        rnn = cell(INPUT_WIDTH, hidden, bidirectional=True)
        return Trial(
            "recur", (rnn, Rows(torch.randn(sum(lengths), INPUT_WIDTH)), Segments.of_lengths(lengths))
        )


def attention_trial(lengths: Sequence[int], width: int) -> Trial:
    """Make a trial of attention pooling, on segments of these lengths."""
    with _seeded():
        states = torch.randn(sum(lengths), width)
        context = torch.randn(width) / width**0.5
        return Trial("attend", (states, nn.Linear(width, width), context, Segments.of_lengths(lengths)))


def convolution_trial(lengths: Sequence[int], filters: int, taps: int, dilation: int, causal: bool) -> Trial:
    """Make a trial of one convolution, on segments of these lengths."""
    with _seeded():
        layer = nn.Conv1d(INPUT_WIDTH, filters, taps, dilation=dilation)
        rows = Rows(torch.randn(sum(lengths), INPUT_WIDTH))
        return Trial("convolve", (layer, rows, Segments.of_lengths(lengths), causal))


def tree_trial(lengths: Sequence[int], width: int, related: bool, softmax: bool, reach: int = 4) -> Trial:
    """Make a trial of composition, on random trees of these sizes.

    In a shuffled order, each unit's head is one of the `reach` before it. A reach of 1 gives chains.
    """
    with _seeded():
        documents = Segments.of_lengths(lengths)
        shuffled = (documents.owners + torch.rand(documents.n_rows, dtype=torch.float64)).argsort()
        back = torch.randint(1, reach + 1, shuffled.shape).minimum(documents.positions)
        heads = torch.empty_like(shuffled)
        heads[shuffled] = torch.where(back > 0, shuffled[torch.arange(len(back)) - back], -1)
        forest = Forest(heads, torch.randint(N_RELATIONS, heads.shape))
        units = torch.randn(len(heads), width)
        attention = torch.randn(width, width) / width
        relations = None
        if related:
            relations = torch.randn(N_RELATIONS, width, width) / width**0.5
        return Trial("compose", (units, forest, documents, attention, relations, softmax))


@contextmanager
def _seeded() -> Iterator[None]:
    """Seed the block, without moving the generator that training draws from."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        yield


def _copy_to(argument: Any, device: torch.device, dtype: torch.dtype, leaves: list[Tensor]) -> Any:
    """Copy an argument to the device, and add whatever takes a gradient to `leaves`."""
    if isinstance(argument, Rows):
        index = None if argument.index is None else argument.index.to(device)
        return Rows(_copy_to(argument.table, device, dtype, leaves), index)
    if isinstance(argument, Tensor):
        leaves.append(argument.to(device, dtype, copy=True).requires_grad_())
        return leaves[-1]
    if isinstance(argument, nn.Module):
        module = copy.deepcopy(argument).to(device, dtype)
        leaves.extend(module.parameters())
        return module
    if isinstance(argument, Segments | Forest):
        return argument.to(device)
    return argument
