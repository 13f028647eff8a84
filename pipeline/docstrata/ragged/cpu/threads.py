"""Run the parts of a kernel on torch's own OpenMP threads.

Those threads spin for a while after each of torch's operations, so a second pool would compete with them.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

import torch

# Waking a thread takes about as long as this many multiply-adds.
SMALLEST_PART = 2_000_000

_Callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


def part_count(multiply_adds: int) -> int:
    """Return how many threads this much arithmetic is worth."""
    return max(1, min(torch.get_num_threads(), multiply_adds // SMALLEST_PART))


def streaming_part_count(n_values: int) -> int:
    """Return how many threads a pass over memory is worth. A value takes as long as 16 multiply-adds."""
    return part_count(16 * n_values)


def run_parts(work: Callable[[int], object], n_parts: int) -> None:
    """Call work(0) ... work(n_parts - 1), at the same time where torch has OpenMP."""
    waiting = iter(range(n_parts))
    failures: list[BaseException] = []

    def take_parts(_: object) -> None:
        try:
            for part in waiting:
                work(part)
        except BaseException as failure:  # ctypes would print it, even Ctrl-C, and carry on
            failures.append(failure)

    parallel = _openmp_parallel()
    if n_parts > 1 and parallel is not None:
        # The team always has torch's count, since OpenMP ends its spare threads when a team shrinks.
        parallel(_Callback(take_parts), None, torch.get_num_threads(), 0)
    take_parts(None)  # whatever is left
    if failures:
        raise failures[0]


@cache
def _openmp_parallel() -> Any:
    """Find the entry point in the OpenMP that torch links, if any. GNU's, LLVM's and Intel's all have it."""
    parallel = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
    if parallel is not None:
        parallel.argtypes = (_Callback, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint)
        parallel.restype = None
    return parallel
