"""Apply one function to each shard of a table, in order: on every core, or on a Ray cluster."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from itertools import count, islice
from pathlib import Path

import pyarrow as pa
from joblib import Parallel, delayed

from docstrata.system.cluster import map_on_ray, ray_address
from docstrata.system.console import progress
from docstrata.system.errors import UserError
from docstrata.system.runtime import worker_count
from docstrata.system.storage import read_table, write_table

# A worker takes seconds to import its libraries, which fewer rows than this do not repay.
ROWS_PER_WORKER = 1000
SHARDS_PER_WAVE = 16  # for each worker

log = logging.getLogger(__name__)


def map_shards(
    function: Callable[[pa.Table], pa.Table],
    shards: Iterable[pa.Table],
    n_rows: int | None,
    description: str | None,
    in_process: bool = False,
    state: Path | None = None,
) -> Iterator[pa.Table]:
    """Each result is also kept in the folder `state`, from which a stopped run takes it again."""
    with progress(description, n_rows) if description else nullcontext(int) as advance:
        n_done = 0
        for result in _kept(state) if state else ():
            n_done += 1
            advance(len(result))
            yield result
        if n_done:
            log.info("%s: going on after %d finished shards", description, n_done)
        for index, result in enumerate(
            _map(function, islice(shards, n_done, None), n_rows, in_process), n_done
        ):
            if state:
                write_table(state / f"{index}.parquet", result)
            advance(len(result))
            yield result


def _map(
    function: Callable[[pa.Table], pa.Table], shards: Iterable[pa.Table], n_rows: int | None, in_process: bool
) -> Iterable[pa.Table]:
    if not in_process and ray_address():
        return map_on_ray(function, shards)
    workers = worker_count() if n_rows is None else min(worker_count(), n_rows // ROWS_PER_WORKER)
    if in_process or workers <= 1:
        return map(function, shards)
    return _map_in_waves(function, iter(shards), workers)


def _map_in_waves(
    function: Callable[[pa.Table], pa.Table], shards: Iterator[pa.Table], workers: int
) -> Iterator[pa.Table]:
    """joblib would read ahead without limit if the caller were slow, and from a thread of its own."""
    # Its processes need no __main__ guard in the caller's script, and share out torch's threads.
    with Parallel(workers, return_as="generator", batch_size=1, pre_dispatch="all") as pool:
        while wave := list(islice(shards, SHARDS_PER_WAVE * workers)):
            yield from pool(map(delayed(function), wave))


def _kept(state: Path) -> Iterator[pa.Table]:
    """Up to the first that is missing or damaged."""
    for index in count():
        if not (path := state / f"{index}.parquet").exists():
            return
        try:
            yield read_table(path)
        except UserError:
            log.warning("a stored shard is damaged, so the work goes on from there")
            return
