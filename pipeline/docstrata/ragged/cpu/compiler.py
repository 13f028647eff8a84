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
from docstrata.system.errors import UserError

# A kernel's annotations are its only signature. Any strides will do, but `simd` needs contiguous rows.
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
    """Declare a function that only kernels call."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


class Kernel:
    """This decorates function(part, n_parts, ...). A call with (n_parts, ...) runs every part."""

    def __init__(self, function: Callable[..., None]) -> None:
        self.function = function
        self.names = list(inspect.signature(function).parameters)[2:]
        self.compiled: Any = None

    def __call__(self, n_parts: int, *arguments: Any, **named: Any) -> None:
        """Run the parts on torch's threads. A tensor is passed as an array that shares its memory."""
        if self.compiled is None:
            with _compiling:
                self.compiled = self.compiled or _compile(self.function)
        in_order = [*arguments, *(named[name] for name in self.names[len(arguments) :])]
        arrays = [value.numpy() if isinstance(value, Tensor) else value for value in in_order]
        run_parts(lambda part: self.compiled(part, n_parts, *arrays), n_parts)


def _compile(function: Callable[..., None]) -> Any:
    if numba.config.DISABLE_JIT:
        raise UserError("NUMBA_DISABLE_JIT is set; unset it, or set DOCSTRATA_PATH to reference")
    parameters = inspect.signature(function).parameters.values()
    signature = types.void(*(_numba_type(parameter.annotation) for parameter in parameters))
    # Numba names its files after the function, and would miss a change to a subroutine in another file.
    function.__qualname__ = f"{function.__name__}_{_fingerprint()}"
    try:
        return numba.njit(signature, cache=True, nogil=True, **_OPTIONS)(function)
    except Exception as failure:  # no folder is writable, the disk is full, or a file is damaged
        compiled = numba.njit(signature, nogil=True, **_OPTIONS)(function)
        log.debug("%s is not cached: %s", function.__name__, failure)
        _warn_once()
        return compiled


def _numba_type(annotation: Any) -> Any:
    if annotation in _SCALARS:
        return _SCALARS[annotation]
    return get_args(annotation)[1]


@cache
def _warn_once() -> None:
    log.warning(
        "the compiled kernels cannot be cached, so each run compiles them again; "
        "set NUMBA_CACHE_DIR to an empty folder that you can write to"
    )


@cache
def _fingerprint() -> str:
    sources = b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py")))
    return hashlib.sha256(sources + CPU_FEATURES.encode()).hexdigest()[:12]


@subroutine
def share(count: int, part: int, n_parts: int) -> tuple[int, int]:
    """Return where this part of `count` items starts and stops."""
    return count * part // n_parts, count * (part + 1) // n_parts
