"""Backends with faults. A child process imports them by name."""

import torch

from docstrata.ragged.gpu.launch import launch
from docstrata.ragged.reference import ReferenceBackend
from tests import faults


class Segfaults(ReferenceBackend):
    name = "triton"
    recur = faults.segfault


class FailsLate(ReferenceBackend):
    """Its kernel passes the trial, and then cannot start in one direction."""

    name = "triton"

    def __init__(self, direction):
        self.direction = direction
        self.n_calls = 0

    def attend(self, states, *rest):
        self.n_calls += 1
        if self.n_calls > 1 and self.direction == "forward":
            launch(None, (1,), states)
        if self.n_calls > 1 and states.requires_grad:
            states.register_hook(lambda gradient: launch(None, (1,), gradient))
        return super().attend(states, *rest)


def illegal_access(*_):
    """As CUDA does, fail now and at every later wait for the device."""
    torch.cpu.synchronize = illegal_access
    raise RuntimeError("CUDA error: an illegal memory access was encountered")


class LosesTheDevice(ReferenceBackend):
    """It passes its trials, and makes an illegal access in a later call."""

    name = "triton"

    def __init__(self, sound_calls):
        self.sound_calls = sound_calls

    def attend(self, *arguments):
        self.sound_calls -= 1
        if self.sound_calls < 0:
            illegal_access()
        return super().attend(*arguments)
