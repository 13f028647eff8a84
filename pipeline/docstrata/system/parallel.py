"""Apply one function to each shard of a table, in order: on every core, or on a Ray cluster."""

import logging
import multiprocessing
import os
import pickle
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import count, islice
from multiprocessing import resource_tracker
from pathlib import Path
from typing import Any

import pyarrow as pa

from docstrata.system import runtime
from docstrata.system.cluster import map_on_ray, ray_address
from docstrata.system.console import progress
from docstrata.system.errors import UserError
from docstrata.system.storage import read_table, write_table

# A worker takes seconds to import its libraries, which fewer rows than this do not repay.
ROWS_PER_WORKER = 1000
SHARDS_AHEAD = 16  # of the caller, for each worker

log = logging.getLogger(__name__)
_function: Callable[[pa.Table], pa.Table]  # in a worker


def map_shards(
    function: Callable[[pa.Table], pa.Table],
    shards: Iterable[pa.Table],
    n_rows: int | None,
    description: str | None,
    in_process: bool = False,
    state: Path | None = None,
) -> Iterator[pa.Table]:
    """Yield each shard's result, and show progress if there is a `description`.

    Each result is also kept in the folder `state`, from which a stopped run takes it again.
    """
    with _progress(description, n_rows) as advance:
        n_done = 0
        if state:
            for result in _stored_results(state):
                n_done += 1
                advance(len(result))
                yield result
        if n_done:
            log.info("%s: going on after %d finished shards", description, n_done)
        results = _map(function, islice(shards, n_done, None), n_rows, in_process)
        for index, result in enumerate(results, n_done):
            if state:
                try:
                    write_table(state / f"{index}.parquet", result)
                except (OSError, UserError):
                    log.warning("cannot keep finished shards in %s, so the work goes on without that", state)
                    state = None
            advance(len(result))
            yield result


def _progress(description: str | None, n_rows: int | None) -> AbstractContextManager[Callable[[float], None]]:
    if description:
        return progress(description, n_rows)
    return nullcontext(lambda amount: None)


def _map(
    function: Callable[[pa.Table], pa.Table], shards: Iterable[pa.Table], n_rows: int | None, in_process: bool
) -> Iterable[pa.Table]:
    if not in_process and ray_address():
        return map_on_ray(function, shards)
    workers = runtime.worker_count()
    if n_rows is not None:
        workers = min(workers, n_rows // ROWS_PER_WORKER)
    # In a worker of the caller's own pool the cores are already shared out, and it may have no children.
    if in_process or workers <= 1 or multiprocessing.parent_process():
        return map(function, shards)
    return _map_on_workers(function, shards, workers)


def _map_on_workers(
    function: Callable[[pa.Table], pa.Table], shards: Iterable[pa.Table], workers: int
) -> Iterator[pa.Table]:
    """Use loky's processes, which need no __main__ guard in the caller's script."""
    from joblib.externals import loky
    from joblib.parallel import ParallelBackendBase

    share = max(runtime.usable_cores() // workers, 1)
    threads = str(min(share, runtime.thread_count()))
    limits = {name: os.environ.get(name, threads) for name in ParallelBackendBase.MAX_NUM_THREADS_VARS}
    limits["OMP_NUM_THREADS"] = threads  # the parent's may be the whole quota
    pool = loky.ProcessPoolExecutor(
        workers,
        initializer=_start_worker,
        # As bytes, or each worker would have to import torch before the next could start.
        initargs=(os.getpid(), bytes(loky.backend.reduction.dumps(function))),
        env=limits,
    )
    pending: deque[Any] = deque()
    try:
        for shard in shards:
            with _holding_back_ctrl_c():
                pending.append(pool.submit(_apply, shard))
            if len(pending) >= SHARDS_AHEAD * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except loky.process_executor.TerminatedWorkerError:
        raise UserError("a worker was killed, perhaps for lack of memory; lower DOCSTRATA_WORKERS") from None
    finally:
        # As it kills its workers, loky forgets the waiting shards but not their ids, and then fails on one.
        with pool._work_ids.mutex:
            pool._work_ids.queue.clear()
        pool.shutdown(kill_workers=True)


@contextmanager
def _holding_back_ctrl_c() -> Iterator[None]:
    """A worker that starts in the block inherits this, or Ctrl-C could reach it before it can ignore that."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # its own start would lift the block
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _start_worker(parent: int, function: bytes) -> None:
    global _function
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent too, which ends its workers
    runtime.stop_with(parent)
    runtime.is_main_program = True
    _function = pickle.loads(function)


def _apply(shard: pa.Table) -> pa.Table:
    return _function(shard)


def _stored_results(state: Path) -> Iterator[pa.Table]:
    """Yield the kept results, up to the first that is missing or damaged."""
    for index in count():
        path = state / f"{index}.parquet"
        if not path.exists():
            return
        try:
            yield read_table(path)
        except (OSError, UserError):
            log.warning("a stored shard is damaged, so the work goes on from there")
            return
