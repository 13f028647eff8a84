"""Which documents a network will read, whatever the split."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docstrata.config.sections import ParseSettings
from docstrata.config.workspace import Workspace
from docstrata.system.storage import SHARD_ROWS, read_table


def rows_to_read(work: Workspace, settings: ParseSettings) -> np.ndarray:
    """[documents], true for the labelled ones, or for all if the settings say so."""
    labels = read_table(work.table("documents"), columns=["label"])["label"]
    return pc.is_valid(labels).to_numpy() | settings.unlabelled


def with_unread_rows(shards: Iterable[pa.Table], rows: np.ndarray) -> Iterator[pa.Table]:
    """The shards of those `rows`, with a row of empty lists for each other document."""
    for shard, start in zip(shards, range(0, len(rows), SHARD_ROWS), strict=True):
        unread = pa.table([[[]]] * shard.num_columns, schema=shard.schema)
        present = rows[start : start + SHARD_ROWS]
        yield pa.concat_tables([unread, shard]).take(np.cumsum(present) * present)
