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
    return os.environ.get("DOCSTRATA_RAY") or None


class Shipped:
    """A file, or a folder of files, that a shard function reads. To a Ray worker its contents go too."""

    def __init__(self, path: Path) -> None:
        self.digest, self._path = content_hash(path), path.absolute()
        self._files: dict[str, bytes] | None = None
        if ray_address():
            files = filter(Path.is_file, self._path.iterdir()) if path.is_dir() else [self._path]
            self._files = {
                file.relative_to(self._path.parent).as_posix(): file.read_bytes() for file in files
            }

    def local(self) -> Path:
        if self._files is None:
            return self._path
        folder = _scratch() / self.digest
        for name, content in self._files.items():
            if not (folder / name).exists():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(content)
        return folder / self._path.name


def map_on_ray(function: Callable[[pa.Table], pa.Table], shards: Iterable[pa.Table]) -> Iterator[pa.Table]:
    ray = _connect()
    task, shared = ray.remote(max_retries=RETRIES)(_apply), ray.put(function)
    pending: deque[Any] = deque()
    try:
        for shard in shards:
            pending.append(task.remote(shared, shard))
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
    runtime.own_process = True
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
