"""Choose the documents that a network will read, whatever the split."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docstrata.config.sections import ParseSettings
from docstrata.config.workspace import Workspace
from docstrata.system.storage import SHARD_ROWS, read_table


def rows_to_read(work: Workspace, settings: ParseSettings) -> np.ndarray:
    """Return a mask that is true for the labelled documents, or for all if the settings say so."""
    labels = read_table(work.table("documents"), columns=["label"])["label"]
    return pc.is_valid(labels).to_numpy() | settings.unlabelled


def with_unread_rows(shards: Iterable[pa.Table], rows: np.ndarray) -> Iterator[pa.Table]:
    """Yield the shards of those `rows`, with a row of empty lists for each other document."""
    for shard, start in zip(shards, range(0, len(rows), SHARD_ROWS), strict=True):
        unread = pa.Table.from_pylist([{name: [] for name in shard.column_names}], shard.schema)
        is_read = rows[start : start + SHARD_ROWS]
        sources = np.where(is_read, np.cumsum(is_read), 0)  # row 0 is the empty one
        yield pa.concat_tables([unread, shard]).take(sources)
