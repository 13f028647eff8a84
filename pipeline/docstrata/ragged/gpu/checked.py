"""Check the Triton backend against the reference on the user's GPU, before it is trusted."""

import logging
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from docstrata.ragged.batch import Forest, Rows, Segments
from docstrata.ragged.gpu.limits import WIDEST_HIDDEN
from docstrata.ragged.gpu.trials import (
    Trial,
    attention_trial,
    convolution_trial,
    recurrence_trial,
    tree_trial,
)
from docstrata.ragged.reference import ReferenceBackend

# TF32 rounds to about one part in a thousand.
TOLERANCE = 0.01
# These give empty and single rows, more segments than one program takes, and several chunks of rows.
LENGTHS = (3, 0, 1, 70, 2, 5, 1, 0, 4, 9, 2, 1, 6, 3, 2, 7, 1, 2, 0)

log = logging.getLogger(__name__)


class CheckedBackend(ReferenceBackend):
    """This tries each kernel when a layer of its size is first used. One failure makes it the reference."""

    def __init__(self, candidate: ReferenceBackend, device: torch.device) -> None:
        self.backend = candidate
        self.name = candidate.name
        self.device = device
        self.passed: set[tuple[Any, ...]] = set()

    def recur(self, rnn: nn.GRU | nn.LSTM, inputs: Rows, segments: Segments) -> Tensor:
        """Run the RNN, once a trial of its cell and width has passed."""
        if rnn.hidden_size <= WIDEST_HIDDEN:
            self._check(recurrence_trial, isinstance(rnn, nn.LSTM), rnn.hidden_size)
        return self.backend.recur(rnn, inputs, segments)

    def attend(
        self, states: Tensor, projection: nn.Linear, context: Tensor, segments: Segments
    ) -> tuple[Tensor, Tensor]:
        """Pool by attention, once a trial of this width has passed."""
        if states.shape[1] <= 2 * WIDEST_HIDDEN:
            self._check(attention_trial, states.shape[1])
        return self.backend.attend(states, projection, context, segments)

    def convolve(self, convolution: nn.Conv1d, inputs: Rows, segments: Segments, causal: bool) -> Tensor:
        """Convolve, once a trial of this window has passed."""
        taps = convolution.kernel_size[0]
        dilation = convolution.dilation[0]
        self._check(convolution_trial, convolution.out_channels, taps, dilation, causal)
        return self.backend.convolve(convolution, inputs, segments, causal)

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
        return self.backend.compose(units, forest, documents, attention, relations, softmax)

    def _check(self, make_trial: Callable[..., Trial], *sizes: int) -> None:
        if self.name == ReferenceBackend.name or (make_trial, *sizes) in self.passed:
            return
        # The first use may be a prediction, and the trial needs gradients.
        with torch.inference_mode(False), torch.enable_grad():
            trial = make_trial(LENGTHS, *sizes)
            try:
                error = trial.error(self.backend, self.device)
            except Exception as failure:  # compilers and drivers raise many types
                self._fall_back(f"{trial.operation} raised {describe(failure)}")
                return
        if error <= TOLERANCE:
            self.passed.add((make_trial, *sizes))
        else:
            self._fall_back(f"{trial.operation} differs from the reference by {error:.2g}")

    def _fall_back(self, reason: str) -> None:
        log.warning(
            "the %s path failed its self-check (%s); using the slower reference path", self.name, reason
        )
        self.backend = ReferenceBackend()
        self.name = ReferenceBackend.name


def describe(failure: Exception) -> str:
    """Describe a failure in one short line, though a compiler's message may quote whole functions."""
    message = " ".join(str(failure).split())
    if len(message) > 300:
        message = f"{message[:150]} ... {message[-150:]}"
    return f"{type(failure).__name__}: {message}"
