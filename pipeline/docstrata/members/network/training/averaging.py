"""A running average of the weights, which scores better and steadier than the last step's."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn


class WeightAverage:
    def __init__(self, network: nn.Module, steps: float) -> None:
        """`steps` is how far back the average looks; with 1 or less, it is the weights themselves."""
        self.steps, self.seen = steps, 0
        self.weights = [weight.data for weight in network.parameters() if weight.requires_grad and steps > 1]
        self.averages = [weight.clone() for weight in self.weights]

    def update(self) -> None:
        self.seen += 1
        if self.weights:
            torch._foreach_lerp_(self.averages, self.weights, 1 / min(self.seen, self.steps))

    @contextmanager
    def applied(self) -> Iterator[None]:
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def _swap(self) -> None:
        # In place, since CUDA graphs hold the weights' addresses.
        for weight, average in zip(self.weights, self.averages, strict=True):
            held = weight.clone()
            weight.copy_(average)
            average.copy_(held)
