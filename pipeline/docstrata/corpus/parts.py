"""The split, as later steps read it."""

from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
from pyarrow import Schema, array
from pyarrow.parquet import read_schema

from docstrata.config.workspace import Workspace
from docstrata.corpus.labels import sort_labels
from docstrata.system.schemas import GROUP, INNER_FOLD, TRAIN, VALIDATION
from docstrata.system.storage import read_table

# So many held-out documents weigh a few members well, so further folds are not worth their fits.
AMPLE_HELD_OUT = 2000


def marked(schema: Schema, target: str) -> Schema:
    """Of a table whose labels are this target's cells."""
    return schema if target == "label" else schema.with_metadata({"target": target})


def stored_target(path: Path) -> str:
    return (read_schema(path).metadata or {}).get(b"target", b"label").decode()


class Parts:
    def __init__(self, work: Workspace) -> None:
        self._table = read_table(work.table("split"))
        self.target = stored_target(work.table("split"))
        self.every_fold = b"every_fold" in (self._table.schema.metadata or {})

    def rows(self, *parts: str) -> np.ndarray:
        """[documents], true for those in any of these parts."""
        return pc.is_in(self._table["part"], array(parts)).to_numpy()

    def sample(self, part: str, most: int) -> tuple[np.ndarray, slice]:
        """At most so many of the part's documents, taken evenly: as `rows`, and as a slice of the part."""
        rows = self.rows(part)
        stride = -(-int(rows.sum()) // most)
        return rows & ((rows.cumsum() - 1) % stride == 0), slice(None, None, stride)

    def folds(self, every: bool = False) -> np.ndarray:
        """For each training and validation document, the fold that it is held out in, or -1 if in none.

        Fold 0 is the validation part.
        """
        rows = self.rows(TRAIN, VALIDATION)
        if INNER_FOLD not in self._table.column_names:  # a split from the release
            return np.where(self.rows(VALIDATION)[rows], 0, -1)
        folds = self._table[INNER_FOLD].to_numpy()[rows].astype(np.int64)
        if every or self.every_fold:
            return folds
        return np.where(folds <= np.searchsorted(np.bincount(folds).cumsum(), AMPLE_HELD_OUT), folds, -1)

    def groups(self) -> np.ndarray:
        """[documents]: each one's number, or -1."""
        return (
            self._table[GROUP].to_numpy()
            if GROUP in self._table.column_names
            else np.full(len(self._table), -1)
        )

    def labels(self, *parts: str) -> list[str]:
        return self._table["label"].filter(self.rows(*parts)).to_pylist()

    def classes(self) -> list[str]:
        return sort_labels(set(self.labels(TRAIN, VALIDATION)))

    def class_indices(self, *parts: str) -> np.ndarray:
        """Into `classes`; -1 for a label that only test documents have."""
        labels = self._table["label"].filter(self.rows(*parts))
        return pc.index_in(labels, array(self.classes())).fill_null(-1).to_numpy().astype(np.int64)

    def counts(self) -> dict[str, int]:
        return dict(sorted(Counter(self._table["part"].to_pylist()).items()))
