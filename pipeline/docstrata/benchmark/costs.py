"""Find what a step must cost: its matrix products at the device's best rate, and its memory."""

import time
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from docstrata.members.network.training.step import tensor_cores
from docstrata.ragged.cpu.tally import tally

_TRIES = 20
_PRODUCTS = {"mm", "addmm", "addmm_", "bmm", "baddbmm", "baddbmm_"}


class Ledger(TorchDispatchMode):
    """A ledger counts the arithmetic of matrix products, and the most bytes held at once in new tensors."""

    def __init__(self) -> None:
        super().__init__()
        self.flops = 0
        self.peak_bytes = 0
        self._bytes = 0

    def __enter__(self) -> Self:
        # The CPU kernels bypass torch, and keep a running total of their own.
        self.flops -= 2 * tally.multiply_adds
        return super().__enter__()

    def __exit__(self, *failure: Any) -> None:
        self.flops += 2 * tally.multiply_adds
        super().__exit__(*failure)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if func.overloadpacket.__name__ in _PRODUCTS:
            left, right = args[-2:]
            self.flops += 2 * left.numel() * right.shape[-1]
        inputs = _storages((args, kwargs))
        for address, storage in _storages(result).items():
            if address not in inputs:
                self._add(storage.nbytes())
                weakref.finalize(storage, self._add, -storage.nbytes())
        return result

    def _add(self, change: int) -> None:
        self._bytes += change
        self.peak_bytes = max(self.peak_bytes, self._bytes)


def _storages(values: Any) -> dict[int, torch.UntypedStorage]:
    tensors = (value for value in tree_leaves(values) if isinstance(value, torch.Tensor) and value.numel())
    return {tensor.untyped_storage().data_ptr(): tensor.untyped_storage() for tensor in tensors}


def seconds(work: Callable[[], object], device: torch.device) -> float:
    """Time one call, and wait for a GPU to finish it."""
    started = time.perf_counter()
    work()
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    return time.perf_counter() - started


def product_rates(device: torch.device) -> dict[str, float]:
    """Return each mode's FLOP/s at its own precision. On a GPU, only training multiplies in TF32."""
    with tensor_cores(device):
        training = best_flops_per_second(device)
    if device.type == "cpu":
        return {"train": training, "predict": training}
    return {"train": training, "predict": best_flops_per_second(device)}


def best_flops_per_second(device: torch.device) -> float:
    """Return the rate of the quickest of several products of large square matrices."""
    size = 8192 if device.type == "cuda" else 1024
    square = torch.ones(size, size, device=device)
    multipliers: list[Callable[[Tensor, Tensor], Tensor]] = [torch.mm]
    if device.type == "cpu":
        from docstrata.ragged.cpu.products import product

        multipliers.append(product)
    times = []
    for multiply in multipliers:
        times += [seconds(partial(multiply, square, square), device) for _ in range(_TRIES)]
    return 2 * size**3 / min(times)
