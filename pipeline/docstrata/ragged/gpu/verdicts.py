"""Try code on a card in a child process, and keep the verdict for that card, those versions and that code.

An illegal access or an endless kernel makes the GPU useless to its process, so no fall-back could follow
there. A failure that may pass by itself, such as a full card or a missing compiler, is not kept.
"""

import hashlib
import json
import logging
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import torch

from docstrata.system.child import Ending, call_in_child, importable_name
from docstrata.system.errors import UserError, describe
from docstrata.system.storage import read_json, write_json

TIME_LIMIT = 300  # seconds, in which the child loads torch and compiles
KERNEL_CODE = (Path(__file__).parent, Path(__file__).parents[1])
_LASTING = (Ending.RETURNED, Ending.CRASHED, Ending.HUNG)
_IN_USE = "in use"  # the subject of a verdict on all the kernels

# A trial takes a device's name and then values that JSON can hold. It returns its failure in words, or None.
Trial = Callable[..., str | None]

log = logging.getLogger(__name__)
_failures: dict[str, str | None] = {}  # this process's verdicts, by key


def failure_in_child(
    trial: Trial, device: torch.device, arguments: Sequence[Any], code: Sequence[Path] = ()
) -> str | None:
    """Return why the trial fails on this card, or None. `code` names further folders whose files it runs."""
    name = importable_name(trial)
    key = _key(device, [name, arguments], code)
    if key not in _failures:
        kept = _read(_key(device, _IN_USE)) or _read(key) or _try(key, name, device, arguments)
        _failures[key] = kept["failure"]
    return _failures[key]


def keep_failure_in_use(device: torch.device, failure: str) -> None:
    """Fail every trial on this card in later runs, since a fault has got past them."""
    _keep(_key(device, _IN_USE), failure)


def is_lost(device: torch.device) -> bool:
    """Tell whether a fault has made the device refuse all further work from this process."""
    try:
        torch.get_device_module(device).synchronize(device)
    except RuntimeError:
        return True
    return False


@cache  # a lost GPU may no longer give its name
def versions(device: torch.device) -> dict[str, str]:
    """Name the card and all the software between it and the kernels."""
    import triton

    found = {"torch": str(torch.__version__), "triton": triton.__version__}
    if device.type == "cuda":
        found["card"] = torch.cuda.get_device_name(device)
        found["capability"] = "{}.{}".format(*torch.cuda.get_device_capability(device))
        found["cuda"] = str(torch.version.cuda)
        with suppress(OSError):
            found["driver"] = Path("/proc/driver/nvidia/version").read_text().partition("\n")[0]
    return found


def _try(key: str, name: str, device: torch.device, arguments: Sequence[Any]) -> dict[str, Any]:
    log.info("checking the GPU path on %s, once for each card and size of layer", device)
    if device.type == "cuda":
        torch.cuda.empty_cache()  # the child needs room
        if device.index is None:
            device = torch.device("cuda", torch.cuda.current_device())
    ending, failure = call_in_child(_run_trial, [name, str(device), arguments], TIME_LIMIT)
    if ending in _LASTING:
        _keep(key, failure)
    return {"failure": failure}


def _run_trial(name: str, device: str, arguments: Sequence[Any]) -> str | None:
    """This runs in the child. Of the exceptions, only one that loses the GPU becomes a verdict."""
    torch.ones(1, device=device).item()  # a card that is full, or takes one process only, fails here
    try:
        return resolve_name(name)(device, *arguments)
    except Exception as error:
        if is_lost(torch.device(device)):
            return describe(error)
        raise


def _key(device: torch.device, subject: Any, code: Sequence[Path] = ()) -> str:
    hashes = [_code_hash(folder) for folder in (*KERNEL_CODE, *code)]
    return hashlib.sha256(json.dumps([versions(device), hashes, subject]).encode()).hexdigest()[:32]


@cache
def _code_hash(folder: Path) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(folder.glob("*.py")))).hexdigest()


def _file(key: str) -> Path:
    """With no home folder to keep it in, this raises RuntimeError."""
    folder = os.environ.get("DOCSTRATA_CACHE")
    if not folder:
        folder = str(Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "docstrata"))
    return Path(folder, "gpu", f"{key}.json")


def _read(key: str) -> dict[str, Any] | None:
    """Return a kept verdict, or None if there is none that can be read."""
    try:
        file = _file(key)
        failure = read_json(file)["failure"]
    except (OSError, RuntimeError, ValueError, KeyError, TypeError):
        return None
    if failure is not None:
        failure = f"in an earlier run, {failure}; delete {file} to try again"
    return {"failure": failure}


def _keep(key: str, failure: str | None) -> None:
    try:
        write_json(_file(key), {"failure": failure})
    except (OSError, RuntimeError, UserError):  # the last is a full disk
        _warn_once()


@cache
def _warn_once() -> None:
    log.warning("the cache cannot keep the GPU's checks, so each run repeats them; set DOCSTRATA_CACHE")
