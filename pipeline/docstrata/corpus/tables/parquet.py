"""Parquet files, a few rows at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from docstrata.corpus.tables.records import Record, Records, unique_names
from docstrata.system.errors import UserError

# Few enough that a batch of the longest documents fits in memory.
_BATCH_ROWS = 128


@contextmanager
def _reporting_damage(name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, OverflowError):
        raise UserError(f"{name} is a damaged Parquet file; copy or export it again.") from None


def read_parquet(stream: IO[bytes], name: str) -> Records:
    """Read each value as text where it has one, with a nested field named as in `review.text`."""
    with _reporting_damage(name):
        # With a buffer, pages are read as they are needed, however large the row group.
        file = pq.ParquetFile(stream, buffer_size=2**20, pre_buffer=False, page_checksum_verification=True)
        columns = unique_names(file.schema_arrow.empty_table().flatten().column_names)
    return Records(columns, _records(file, columns, name), metadata=file.schema_arrow.metadata or {})


def _records(file: pq.ParquetFile, columns: list[str], name: str) -> Iterator[Record]:
    number = 0
    with _reporting_damage(name):
        for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
            table = pa.Table.from_batches([batch]).flatten()
            for cells in zip(*map(_cells, table.columns), strict=True):
                number += 1
                yield number, dict(zip(columns, cells, strict=True))
    if number != file.metadata.num_rows:
        raise UserError(f"{name} has lost some of its rows; copy or export it again.")


def _cells(column: pa.ChunkedArray) -> list[Any]:
    try:
        cells = column.cast(pa.large_string()).to_pylist()
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return column.to_pylist()
    if pa.types.is_floating(column.type):
        return [None if cell == "nan" else cell for cell in cells]
    return cells
