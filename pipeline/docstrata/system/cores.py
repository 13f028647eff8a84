"""Hold the thread pools of torch, BLAS and Arrow to a container's CPU quota, which they do not read."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from docstrata.system import runtime


@contextmanager
def threads_within_quota() -> Iterator[None]:
    """Limit those pools during the block, unless OMP_NUM_THREADS sizes them or there is no quota."""
    with ExitStack() as undo:
        if "OMP_NUM_THREADS" not in os.environ:
            cores = runtime.usable_cores()
            if cores < (os.cpu_count() or 1):
                _limit_threads(cores, undo)
        yield


def _limit_threads(cores: int, undo: ExitStack) -> None:
    from threadpoolctl import threadpool_limits

    torch = sys.modules.get("torch")
    if torch is not None and torch.get_num_threads() > cores:
        undo.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(cores)
    # The first is for the libraries that are loaded. The others read the variable when they load.
    undo.enter_context(threadpool_limits(cores))
    if runtime.is_main_program:
        undo.enter_context(runtime.default_variables({"OMP_NUM_THREADS": str(cores)}))
