"""Check the Triton backend against the reference on the user's GPU, before it is trusted.

A trial runs in a child process first. It then runs in this one, whose compiler or caches may differ.
"""

import logging
from collections.abc import Callable, Sequence
from pkgutil import resolve_name
from typing import Any

import torch
from torch import Tensor, nn

from docstrata.ragged.batch import Forest, Rows, Segments
from docstrata.ragged.gpu.launch import KernelError
from docstrata.ragged.gpu.limits import WIDEST_HIDDEN
from docstrata.ragged.gpu.trials import (
    Trial,
    attention_trial,
    convolution_trial,
    recurrence_trial,
    tree_trial,
)
from docstrata.ragged.gpu.verdicts import failure_in_child
from docstrata.ragged.reference import ReferenceBackend
from docstrata.system.child import importable_name
from docstrata.system.errors import describe

# TF32 rounds to about one part in a thousand.
TOLERANCE = 0.01
# These give empty and single rows, more segments than one program takes, and several chunks of rows.
LENGTHS = (3, 0, 1, 70, 2, 5, 1, 0, 4, 9, 2, 1, 6, 3, 2, 7, 1, 2, 0)
# The child also tries a batch of a real size, on which a wrong address would leave its buffer.
LARGE_LENGTHS = (*range(60), 300, *range(40))

log = logging.getLogger(__name__)


class CheckedBackend(ReferenceBackend):
    """This tries each kernel when a layer of its size is first used. One failure makes it the reference."""

    def __init__(self, candidate: ReferenceBackend, device: torch.device, in_child: bool = False) -> None:
        """With `in_child`, no kernel runs in this process until it has passed in another."""
        self.backend = candidate
        self.name = candidate.name
        self.device = device
        self.in_child = in_child
        self.has_launched = False
        self.passed: set[tuple[Any, ...]] = set()

    def recur(self, rnn: nn.GRU | nn.LSTM, inputs: Rows, segments: Segments) -> Tensor:
        """Run the RNN, once a trial of its cell and width has passed."""
        if rnn.hidden_size <= WIDEST_HIDDEN:
            self._check(recurrence_trial, isinstance(rnn, nn.LSTM), rnn.hidden_size)
        return self._call("recur", rnn, inputs, segments)

    def attend(
        self, states: Tensor, projection: nn.Linear, context: Tensor, segments: Segments
    ) -> tuple[Tensor, Tensor]:
        """Pool by attention, once a trial of this width has passed."""
        if states.shape[1] <= 2 * WIDEST_HIDDEN:
            self._check(attention_trial, states.shape[1])
        return self._call("attend", states, projection, context, segments)

    def convolve(self, convolution: nn.Conv1d, inputs: Rows, segments: Segments, causal: bool) -> Tensor:
        """Convolve, once a trial of this window has passed."""
        dilation = 2  # all dilations share one kernel
        self._check(convolution_trial, convolution.out_channels, convolution.kernel_size[0], dilation, causal)
        return self._call("convolve", convolution, inputs, segments, causal)

    def compose(
        self,
        units: Tensor,
        forest: Forest,
        documents: Segments,
        attention: Tensor,
        relations: Tensor | None,
        softmax: bool,
    ) -> tuple[Tensor, Tensor]:
        """Compose the trees, once a trial of this width and variant has passed."""
        if units.shape[1] <= 2 * WIDEST_HIDDEN:
            self._check(tree_trial, units.shape[1], relations is not None, softmax)
        return self._call("compose", units, forest, documents, attention, relations, softmax)

    def _call(self, operation: str, *arguments: Any) -> Any:
        try:
            return getattr(self.backend, operation)(*arguments)
        except KernelError as failure:
            self._fall_back(f"{operation} raised {failure}")
        return getattr(self.backend, operation)(*arguments)

    def _check(self, make_trial: Callable[..., Trial], *sizes: int) -> None:
        if self.name == ReferenceBackend.name or (make_trial, *sizes) in self.passed:
            return
        failure = None
        if self.in_child:
            names = [importable_name(type(self.backend)), importable_name(make_trial)]
            failure = failure_in_child(_named_trial, self.device, [*names, [LENGTHS, LARGE_LENGTHS], sizes])
        failure = failure or self._failure_here(make_trial, sizes)
        if failure:
            self._fall_back(failure)
        else:
            self.passed.add((make_trial, *sizes))

    def _failure_here(self, make_trial: Callable[..., Trial], sizes: Sequence[int]) -> str | None:
        self.has_launched = True
        # The first use may be a prediction, and the trial needs gradients.
        with torch.inference_mode(False), torch.enable_grad():
            trial = make_trial(LENGTHS, *sizes)
            try:
                return _disagreement(trial, self.backend, self.device)
            except Exception as failure:  # compilers and drivers raise many types
                return f"{trial.operation} raised {describe(failure)}"

    def _fall_back(self, reason: str) -> None:
        self.backend = fall_back(reason)
        self.name = self.backend.name


def fall_back(reason: str) -> ReferenceBackend:
    """Warn that the kernels are given up, and return the backend that takes over."""
    log.warning("the triton path failed (%s); using the slower reference path", reason)
    return ReferenceBackend()


def _named_trial(
    device: str, backend: str, make_trial: str, batches: Sequence[Sequence[int]], sizes: Sequence[int]
) -> str | None:
    """This runs in the child. A batch is the lengths of its segments."""
    for lengths in batches:
        trial = resolve_name(make_trial)(lengths, *sizes)
        if failure := _disagreement(trial, resolve_name(backend)(), torch.device(device)):
            return failure
    return None


def _disagreement(trial: Trial, backend: ReferenceBackend, device: torch.device) -> str | None:
    error = trial.error(backend, device)
    if error <= TOLERANCE:  # false for NaN
        return None
    return f"{trial.operation} differs from the reference by {error:.2g}"
