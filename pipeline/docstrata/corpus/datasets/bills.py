"""The Congressional Bills Corpus (Yano, Smith and Wilkerson, 2012), which comes as the user's own table."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa

from docstrata.corpus.datasets.rows import compare_count
from docstrata.system.schemas import TEST

PUBLISHED_BILLS = 51_762
SPLIT_COLUMN = "split"

log = logging.getLogger(__name__)


def checked_bills(tables: Iterable[pa.Table], path: Path) -> Iterator[pa.Table]:
    """The same tables, with a warning where they depart from the paper's protocol."""
    found, has_test = 0, False
    for table in tables:
        found += len(table)
        has_test = has_test or TEST in table["part"].to_pylist()
        yield table
    compare_count("bills", found, PUBLISHED_BILLS)
    if not has_test:
        log.warning(
            "%s marks no test rows, so they are drawn at random, unlike the paper's; "
            "write test in their split column",
            path,
        )
