"""Compile a kernel with Numba when it is first called, and keep the machine code on disk."""

import hashlib
import inspect
import logging
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Annotated, Any, get_args

import numba
import numpy as np
from numba import types
from numba.core.codegen import get_host_cpu_features
from torch import Tensor

from docstrata.ragged.cpu.threads import run_parts

# A kernel's annotations are its one signature. Any strides will do, but `simd` needs contiguous rows.
Values = Annotated[np.ndarray, types.float32[::1]]
Matrix = Annotated[np.ndarray, types.float32[:, :]]
Matrices = Annotated[np.ndarray, types.float32[:, :, :]]
Indices = Annotated[np.ndarray, types.int64[::1]]
IndexRows = Annotated[np.ndarray, types.int64[:, ::1]]
_SCALARS = {int: types.int64, float: types.float32, bool: types.boolean}

# Kernels allocate nothing, so they need no reference counts, which threads would contend for.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
CPU_FEATURES = get_host_cpu_features() if numba.config.CPU_FEATURES is None else numba.config.CPU_FEATURES

log = logging.getLogger(__name__)
_compiling = threading.Lock()


def subroutine(function: Callable[..., Any]) -> Any:
    """A function that only kernels call."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


class Kernel:
    """Wraps function(part, n_parts, ...). Calling it with (n_parts, ...) runs every part, given tensors."""

    def __init__(self, function: Callable[..., None]) -> None:
        self.function = function
        self.compiled: Any = None

    def __call__(self, n_parts: int, *arguments: Any) -> None:
        if self.compiled is None:
            with _compiling:
                self.compiled = self.compiled or _compile(self.function)
        arrays = [each.numpy(force=True) if isinstance(each, Tensor) else each for each in arguments]
        run_parts(lambda part: self.compiled(part, n_parts, *arrays), n_parts)


def _compile(function: Callable[..., None]) -> Any:
    kinds = [each.annotation for each in inspect.signature(function).parameters.values()]
    signature = types.void(*(_SCALARS.get(kind) or get_args(kind)[1] for kind in kinds))
    # Numba names its files after the function, and would miss a change to a subroutine in another file.
    function.__qualname__ = f"{function.__name__}_{_fingerprint()}"
    try:
        return numba.njit(signature, cache=True, nogil=True, **_OPTIONS)(function)
    except Exception as failure:  # no folder is writable, the disk is full, or a file is damaged
        log.debug("cannot use Numba's cache for %s: %s", function.__name__, failure)
        return numba.njit(signature, nogil=True, **_OPTIONS)(function)


@cache
def _fingerprint() -> str:
    sources = b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py")))
    return hashlib.sha256(sources + CPU_FEATURES.encode()).hexdigest()[:12]


@subroutine
def share(count: int, part: int, n_parts: int) -> tuple[int, int]:
    """Where this part of `count` items starts and stops."""
    return count * part // n_parts, count * (part + 1) // n_parts
