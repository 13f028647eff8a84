"""Training in several processes that torchrun started. Each takes its part of every batch."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from docstrata.system.runtime import process_rank

Value = TypeVar("Value")

log = logging.getLogger(__name__)


@contextmanager
def process_group(device: torch.device) -> Iterator[torch.device]:
    """Join torchrun's processes, if it started this one, and yield the device that this process uses."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1 or distributed.is_initialized():
        yield device
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
        distributed.init_process_group("nccl")
    else:
        distributed.init_process_group("gloo")
    log.info("training in %d processes", n_processes())
    try:
        yield device
    finally:
        distributed.destroy_process_group()


def n_processes() -> int:
    """Count the processes that train together, which is 1 without torchrun."""
    return distributed.get_world_size() if distributed.is_initialized() else 1


def process_share(documents: np.ndarray) -> np.ndarray:
    """Return this process's slice of the documents, which may be empty."""
    if n_processes() == 1:
        return documents
    return np.array_split(documents, n_processes())[process_rank()]


def from_all(value: Value) -> list[Value]:
    """Gather every process's value, in order of rank."""
    values: list[Any] = [value] * n_processes()
    if len(values) > 1:
        distributed.all_gather_object(values, value)
    return values


def from_first(value: Value) -> Value:
    """Give every process the value that the first one passed."""
    values = [value]
    if n_processes() > 1:
        distributed.broadcast_object_list(values)
    return values[0]


class _EveryParameter(nn.Module):
    """Its forward pass reaches every parameter, and adds nothing to its gradient."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self) -> Tensor:
        reached = [parameter.flatten()[0] for parameter in self.parameters() if parameter.requires_grad]
        return 0 * torch.stack(reached).sum()


class SharedGradients:
    """The processes add up their gradients once a step, through DistributedDataParallel.

    A process makes any number of backward passes in a step, or none, so the network's own cannot be the
    ones that synchronise.
    """

    def __init__(self, network: nn.Module) -> None:
        self.replica = DistributedDataParallel(_EveryParameter(network))

    def add_up(self, loss: Tensor) -> None:
        """Replace the loss, and each gradient, by its sum over the processes."""
        self.replica().backward()
        gradients = [parameter.grad for parameter in self.replica.parameters() if parameter.grad is not None]
        torch._foreach_mul_(gradients, n_processes())  # DistributedDataParallel left their mean
        distributed.all_reduce(loss)
