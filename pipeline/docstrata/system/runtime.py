"""What a run takes from its machine. None of it is a setting, so changing it invalidates no stage."""

import ctypes
import logging
import os
import platform
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from docstrata.system.errors import UserError, describe

if TYPE_CHECKING:
    import torch

LIBRARY = Path(__file__).resolve().parents[1]
SHIPPED_WEIGHTS = LIBRARY / "discourse" / "weights" / "parser.safetensors"
_POLL_SECONDS = 0.2
# The numbers of two options in glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_GPU_CURE = "check that the card is free and that this build of torch supports it"

# True in a command, a stage or a worker. A program that imports the library keeps its own settings.
is_main_program = False

log = logging.getLogger(__name__)


def choose_device(name: str | None = None) -> "torch.device":
    """Return the named device, else DOCSTRATA_DEVICE's, else a GPU if there is one that works."""
    import torch

    name = name or os.environ.get("DOCSTRATA_DEVICE")
    if not name:
        # Under torchrun a failing card is refused below, since the processes must all use one kind of device.
        has_gpu = torch.cuda.is_available() if "WORLD_SIZE" in os.environ else gpu_works("cuda")
        name = "cuda" if has_gpu else "cpu"
    present = ["cpu"]
    # torch also counts the GPUs that it cannot use, as under a driver that is too old.
    if torch.cuda.is_available() and torch.cuda.device_count():
        present += ["cuda", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if name in present:
        if name != "cpu" and (failure := _gpu_failure(name)):
            raise UserError(f"torch cannot compute on {name} ({failure}); {_GPU_CURE}, or choose cpu")
        return torch.device(name)
    if "cuda" in present or not name.startswith("cuda"):
        raise UserError(f"this machine has no device {name!r}; choose among {', '.join(present)}")
    if torch.backends.cuda.is_built():
        cause = "torch finds no GPU with a working NVIDIA driver; check nvidia-smi"
    else:
        cause = "this build of torch has no CUDA; install one that has"
    raise UserError(f"this machine has no device {name!r}: {cause}, or choose cpu")


@cache  # so that it warns once
def gpu_works(name: str) -> bool:
    """Tell whether torch can compute on this GPU. Warn if there is one and it cannot."""
    import torch

    if not torch.cuda.is_available():
        return False
    failure = _gpu_failure(name)
    if failure:
        log.warning("using the CPU, since torch cannot compute on the GPU (%s); %s", failure, _GPU_CURE)
    return failure is None


def _gpu_failure(name: str) -> str | None:
    """Try one small operation, since torch also offers a card that it has no kernels for."""
    import torch

    if name == "cuda" and "LOCAL_RANK" in os.environ:
        name = f"cuda:{os.environ['LOCAL_RANK']}"  # the card that this process of torchrun will use
    try:
        ones = torch.ones(2, 2, device=name)
        (ones @ ones).sum().item()
    except Exception as error:  # drivers raise many types
        return describe(error)
    return None


def asked_device(name: str | None) -> str | None:
    """Return the named device, else DOCSTRATA_DEVICE's, else None. Only a name other than cpu needs torch."""
    name = name or os.environ.get("DOCSTRATA_DEVICE") or None
    if name in (None, "cpu"):
        return name
    return str(choose_device(name))


def usable_cores() -> int:
    """Count the cores that this process may use, within its affinity and its container's CPU quota."""
    from joblib import cpu_count

    return cpu_count()


def worker_count() -> int:
    """Return DOCSTRATA_WORKERS, or else the number of usable cores."""
    wanted = os.environ.get("DOCSTRATA_WORKERS")
    if not wanted:
        return usable_cores()
    if not wanted.isdecimal() or int(wanted) < 1:
        raise UserError(f"DOCSTRATA_WORKERS is {wanted!r}; set it to a whole number from 1")
    return int(wanted)


def thread_count() -> int:
    """Return how many threads to use. A worker's share of the cores is in OMP_NUM_THREADS."""
    share = os.environ.get("OMP_NUM_THREADS", "")
    if share.isdecimal() and int(share) > 0:
        return min(worker_count(), int(share))
    return worker_count()


def process_rank() -> int:
    """Return this process's rank among those that torchrun started. Only rank 0 writes anything."""
    if "WORLD_SIZE" not in os.environ:
        return 0
    return int(os.environ.get("RANK", "0"))


def project_root() -> Path:
    """Return the real project's folder, even when DVC runs an experiment in a copy that it will delete."""
    return Path(os.environ.get("DVC_ROOT") or Path.cwd())


@contextmanager
def default_variables(defaults: Mapping[str, str]) -> Iterator[None]:
    """Set the environment variables that the user has not set, for the length of the block only."""
    added = {name: value for name, value in defaults.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)


def reuse_freed_memory() -> None:
    """Stop glibc from handing each large tensor back to the kernel, to fault it in again a step later."""
    if is_main_program and platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 1 << 28)
        libc.mallopt(_M_TRIM_THRESHOLD, 1 << 30)


def stop_with(pid: int, message: str = "") -> None:
    """End this process, with the message, when that one ends, even if it is killed and can tell nobody."""
    import psutil

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            other = psutil.Process(pid)
            while other.is_running() and other.status() != psutil.STATUS_ZOMBIE:
                time.sleep(_POLL_SECONDS)
        with suppress(OSError):
            os.write(2, message.encode())
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _use_one_thread() -> None:
    """A fork copies OpenMP's pool without its threads, and torch would wait for them for ever."""
    set_threads = getattr(sys.modules.get("torch"), "set_num_threads", None)  # torch may be half imported
    if set_threads is not None:
        set_threads(1)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_use_one_thread)


@contextmanager
def flushing_denormals() -> Iterator[None]:
    """Treat denormal numbers as zero during the block, since a CPU computes with them many times slower.

    Gradients underflow as the loss falls. torch's worker threads take the mode from this one when they start,
    so enter the block before any tensor work.
    """
    import torch

    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
