"""Keep a running average of the weights, which scores better and steadier than the last step's."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn


class WeightAverage:
    """This is a plain mean of the first steps' weights, and an exponential one after them."""

    def __init__(self, network: nn.Module, steps: float) -> None:
        """`steps` is how far back the average looks; with 1 or less, it is the weights themselves."""
        self.steps = steps
        self.seen = 0
        self.weights: list[Tensor] = []
        if steps > 1:
            self.weights = [weight.data for weight in network.parameters() if weight.requires_grad]
        self.averages = [weight.clone() for weight in self.weights]

    def update(self) -> None:
        """Count in the weights as they are after a step."""
        self.seen += 1
        if self.weights:
            torch._foreach_lerp_(self.averages, self.weights, 1 / min(self.seen, self.steps))

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Give the network the averaged weights within the block."""
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def _swap(self) -> None:
        # This works in place, since CUDA graphs hold the weights' addresses.
        for weight, average in zip(self.weights, self.averages, strict=True):
            held = weight.clone()
            weight.copy_(average)
            average.copy_(held)
