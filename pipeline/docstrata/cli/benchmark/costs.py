"""What a step must cost: its matrix products at the device's best rate, and its memory."""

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

_PRODUCTS = {"mm", "addmm", "addmm_", "bmm", "baddbmm", "baddbmm_"}


class Ledger(TorchDispatchMode):
    """Counts the arithmetic of matrix products, and the most bytes held at once in new tensors."""

    def __init__(self) -> None:
        super().__init__()
        self.flops = self.peak_bytes = self._bytes = 0

    def __enter__(self) -> Self:
        self.flops -= 2 * tally.multiply_adds
        return super().__enter__()

    def __exit__(self, *failure: Any) -> None:
        self.flops += 2 * tally.multiply_adds
        super().__exit__(*failure)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if func.overloadpacket.__name__ in _PRODUCTS:
            self.flops += 2 * args[-2].numel() * args[-1].shape[-1]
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
    started = time.perf_counter()
    work()
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    return time.perf_counter() - started


def product_rates(device: torch.device) -> dict[str, float]:
    """FLOP/s for each mode at its own precision: on a GPU, only training multiplies in TF32."""
    with tensor_cores(device):
        training = best_flops_per_second(device)
    return {"train": training, "predict": training if device.type == "cpu" else best_flops_per_second(device)}


def best_flops_per_second(device: torch.device) -> float:
    size = 8192 if device.type == "cuda" else 1024
    square = torch.ones(size, size, device=device)
    ways: list[Callable[[Tensor, Tensor], Tensor]] = [torch.mm]
    if device.type == "cpu":
        from docstrata.ragged.cpu.products import product

        ways.append(product)
    return 2 * size**3 / min(seconds(partial(way, square, square), device) for way in ways for _ in range(20))
