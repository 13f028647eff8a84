"""Start a command again without the GPU kernels, once a fault has made the GPU useless to its process."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from docstrata.system.errors import UserError

log = logging.getLogger(__name__)


class GpuLostError(UserError):
    """After an illegal access, CUDA refuses every later call of the same process."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause)
        self.cause = cause

    def __str__(self) -> str:
        return (
            f"the GPU failed while docstrata's kernels were in use ({self.cause}); "
            "run this again with DOCSTRATA_PATH=reference, which leaves them out"
        )


@contextmanager
def restarting_without_kernels() -> Iterator[None]:
    """Replace this process by a new run of its command if the block loses the GPU.

    Use it only in a command that goes on from its checkpoints.
    """
    try:
        yield
    except GpuLostError as error:
        is_alone = "WORLD_SIZE" not in os.environ  # torchrun's other processes would wait for ever
        is_first_run = os.environ.get("DOCSTRATA_PATH") != "reference"
        if is_alone and is_first_run and not any(map(_names_a_stream, sys.orig_argv)):
            log.warning("the GPU failed (%s); starting again on the slower reference path", error.cause)
            sys.stdout.flush()
            arguments = [sys.executable, *sys.orig_argv[1:]]
            os.execve(sys.executable, arguments, os.environ | {"DOCSTRATA_PATH": "reference"})
        raise


def _names_a_stream(argument: str) -> bool:
    """Tell whether this is standard input or a pipe, which cannot be read twice."""
    name = argument.rpartition("=")[2]
    with suppress(OSError):  # the argument may be too long for a path
        return name in ("-", "/dev/stdin") or Path(name).is_fifo()
    return False
