"""Check the Congressional Bills Corpus (Yano, Smith and Wilkerson, 2012), which is read as any table is."""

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
    """Pass the tables on unchanged, and warn where they depart from the paper's protocol."""
    found = 0
    has_test = False
    for table in tables:
        found += len(table)
        if TEST in table["part"].to_pylist():
            has_test = True
        yield table
    compare_count("bills", found, PUBLISHED_BILLS)
    if not has_test:
        log.warning(
            "%s marks no test rows, so they are drawn at random, unlike the paper's; "
            "write test in their split column",
            path,
        )
