"""Apply one function to each shard of a table, on every core, in order."""

from collections.abc import Callable, Iterable, Iterator

import pyarrow as pa
from joblib import Parallel, delayed

from docstrata.console import progress
from docstrata.runtime import worker_count

# A worker takes seconds to import its libraries, which fewer rows than this do not repay.
ROWS_PER_WORKER = 1000


def map_shards(
    function: Callable[[pa.Table], pa.Table],
    shards: Iterable[pa.Table],
    n_rows: int,
    description: str,
    in_process: bool = False,
) -> Iterator[pa.Table]:
    workers = 1 if in_process else max(min(worker_count(), n_rows // ROWS_PER_WORKER), 1)
    # joblib's processes need no __main__ guard in the caller's script, and share out torch's threads.
    with progress(description, n_rows) as advance:
        for result in Parallel(workers, return_as="generator", batch_size=1)(map(delayed(function), shards)):
            advance(len(result))
            yield result
