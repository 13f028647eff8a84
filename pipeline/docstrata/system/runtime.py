"""What a run takes from its machine. None of it is a setting, so changing it invalidates no stage."""

import ctypes
import os
import platform
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from docstrata.system.errors import UserError

if TYPE_CHECKING:
    import torch

LIBRARY = Path(__file__).resolve().parents[1]
SHIPPED_WEIGHTS = LIBRARY / "discourse" / "weights" / "parser.safetensors"
SECONDS_BETWEEN_LOOKS = 0.2

# True in a command, a stage or a worker. A program that imports the library keeps its own settings.
own_process = False


def choose_device(name: str | None = None) -> "torch.device":
    """The named device, else DOCSTRATA_DEVICE's, else a GPU if there is one."""
    import torch

    name = name or os.environ.get("DOCSTRATA_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")
    # torch also counts the GPUs that it cannot use, as under a driver that is too old.
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count() * torch.cuda.is_available())]
    if name.startswith("cuda") and not gpus:
        cause = (
            "torch finds no GPU with a working NVIDIA driver; check nvidia-smi"
            if torch.backends.cuda.is_built()
            else "this build of torch has no CUDA; install one that has"
        )
        raise UserError(f"this machine has no device {name!r}: {cause}, or choose cpu")
    present = ["cpu", *(["cuda", *gpus] if gpus else [])]
    if name not in present:
        raise UserError(f"this machine has no device {name!r}; choose among {', '.join(present)}")
    return torch.device(name)


def asked_device(name: str | None) -> str | None:
    """The named device, else DOCSTRATA_DEVICE's, else None. Only a name other than cpu needs torch."""
    name = name or os.environ.get("DOCSTRATA_DEVICE") or None
    return name if name in (None, "cpu") else str(choose_device(name))


def usable_cores() -> int:
    """Count the cores that this process may use, within its affinity and its container's CPU quota."""
    from joblib import cpu_count

    return cpu_count()


def worker_count() -> int:
    """DOCSTRATA_WORKERS, else every core that this process may use."""
    if wanted := os.environ.get("DOCSTRATA_WORKERS"):
        if not wanted.isdecimal() or int(wanted) < 1:
            raise UserError(f"DOCSTRATA_WORKERS is {wanted!r}; set it to a whole number from 1")
        return int(wanted)
    return usable_cores()


def thread_count() -> int:
    """For work that runs on threads. A worker's share of the cores is in OMP_NUM_THREADS."""
    share = os.environ.get("OMP_NUM_THREADS", "")
    return min(worker_count(), int(share)) if share.isdecimal() and int(share) else worker_count()


def process_rank() -> int:
    """Among the processes that torchrun started. Only the first writes anything."""
    return int(os.environ.get("RANK", "0")) if "WORLD_SIZE" in os.environ else 0


def project_root() -> Path:
    """The real project, even when DVC runs an experiment in a copy that it will delete."""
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
    if own_process and platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 1 << 28)
        libc.mallopt(trim_threshold, 1 << 30)


def spare_arrow_pandas() -> None:
    """Arrow imports pandas on its first array, which takes longer than a prediction, unless it finds none."""
    if own_process and "pandas" not in sys.modules:
        import pyarrow as pa

        sys.meta_path.insert(0, finder := _WithoutPandas())
        try:
            pa.array([0])
        finally:
            sys.meta_path.remove(finder)


class _WithoutPandas:
    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def stop_with(pid: int, last_words: str = "") -> None:
    """End this process when that one ends, even if it is killed and can tell nobody."""
    import psutil

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            other = psutil.Process(pid)
            while other.is_running() and other.status() != psutil.STATUS_ZOMBIE:
                time.sleep(SECONDS_BETWEEN_LOOKS)
        with suppress(OSError):
            os.write(2, last_words.encode())
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _use_one_thread() -> None:
    """A fork copies OpenMP's pool without its threads, and torch would wait for them for ever."""
    if set_threads := getattr(sys.modules.get("torch"), "set_num_threads", None):
        set_threads(1)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_use_one_thread)


@contextmanager
def flushing_denormals() -> Iterator[None]:
    """As the loss falls, gradients underflow, and a CPU computes with such numbers many times slower.

    torch's worker threads take the mode from this one when they start, so enter it before any tensor work.
    """
    import torch

    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
