"""Shards on a Ray cluster, whose workers need docstrata's dependencies but none of the driver's files."""

import atexit
import os
import shutil
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa

from docstrata.system import runtime
from docstrata.system.errors import UserError
from docstrata.system.storage import content_hash

SHARDS_PER_CPU = 2  # in flight
RETRIES = 3  # of a shard whose worker dies


def ray_address() -> str | None:
    """Return the cluster that DOCSTRATA_RAY names, or None if the work stays on this machine."""
    return os.environ.get("DOCSTRATA_RAY") or None


class Shipped:
    """This stands for a file or a folder that a shard function reads, and takes its contents to Ray."""

    def __init__(self, path: Path) -> None:
        self.digest = content_hash(path)
        self._path = path.absolute()
        self._files: dict[str, bytes] | None = None
        if ray_address():
            files = self._path.iterdir() if path.is_dir() else [self._path]
            self._files = {
                file.relative_to(self._path.parent).as_posix(): file.read_bytes()
                for file in files
                if file.is_file()
            }

    def local(self) -> Path:
        """Return its path on this machine. A Ray worker writes the contents out the first time."""
        if self._files is None:
            return self._path
        folder = _scratch() / self.digest
        for name, content in self._files.items():
            file = folder / name
            if not file.exists():
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content)
        return folder / self._path.name


def map_on_ray(function: Callable[[pa.Table], pa.Table], shards: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Yield each shard's result, in order, with only a few shards in flight for each CPU."""
    ray = _connect()
    task = ray.remote(max_retries=RETRIES)(_apply)
    shared_function = ray.put(function)  # sent once, since it may hold a model
    pending: deque[Any] = deque()
    try:
        for shard in shards:
            pending.append(task.remote(shared_function, shard))
            while len(pending) > SHARDS_PER_CPU * ray.cluster_resources().get("CPU", 1):
                yield ray.get(pending.popleft())
        while pending:
            yield ray.get(pending.popleft())
    except ray.exceptions.RayTaskError as error:
        raise error.cause from None
    except ray.exceptions.RayError as error:
        raise UserError(
            f"Ray lost a shard ({type(error).__name__}); check the cluster, and run again"
        ) from None


def _apply(function: Callable[[pa.Table], pa.Table], shard: pa.Table) -> pa.Table:
    runtime.is_main_program = True
    return function(shard)


def _connect() -> Any:
    try:
        import ray
    except ImportError:
        raise UserError("DOCSTRATA_RAY is set, but Ray is not installed; install docstrata[ray]") from None
    if not ray.is_initialized():
        # Workers run this copy of the library, which is the one that DVC records.
        code = {"py_modules": [str(runtime.LIBRARY)], "excludes": ["__pycache__"]}
        try:
            ray.init(ray_address(), runtime_env=code, logging_level="ERROR", log_to_driver=False)
        except (ConnectionError, ValueError) as error:
            raise UserError(
                f"no Ray cluster answers at {ray_address()} ({type(error).__name__}); correct DOCSTRATA_RAY"
            ) from None
    return ray


@cache
def _scratch() -> Path:
    folder = tempfile.mkdtemp(prefix="docstrata-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
