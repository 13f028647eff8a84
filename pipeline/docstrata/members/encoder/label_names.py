"""The vectors of the labels' own names, which the `encode` stage stored."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from docstrata.members.base import Task
from docstrata.members.encoder.reading import NAMES


def stored_names(task: Task) -> np.ndarray:
    """Return the frozen encoder's vectors of the labels' names, as [labels, width]."""
    table = pq.ParquetFile(pa.BufferReader(task.stored(f"encoder/{NAMES}"))).read()
    by_label = dict(zip(table["label"].to_pylist(), table["vector"].to_pylist(), strict=True))
    return np.array([by_label[label] for label in task.target.labels])
