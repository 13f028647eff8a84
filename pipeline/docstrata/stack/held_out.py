"""A model's logits for documents that it was not fitted on, from which it makes its promises."""

import io
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from docstrata.system.storage import table_bytes
from docstrata.targets import Target
from docstrata.targets.evaluation.promise import Promise


@dataclass(frozen=True)
class HeldOut:
    documents: np.ndarray  # their places among all the documents of the run
    cells: list[str]
    logits: np.ndarray
    groups: np.ndarray  # numbered, or -1

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        table = pq.ParquetFile(io.BytesIO(data)).read()
        logits = pc.list_flatten(table["logits"]).to_numpy().reshape(len(table), -1)
        return cls(
            table["document"].to_numpy(), table["label"].to_pylist(), logits, table["group"].to_numpy()
        )

    def promise(self, target: Target) -> Promise:
        return Promise.of(target.claims(pa.table(target.columns(self.logits)), self.cells), self.groups)

    def to_bytes(self) -> bytes:
        logits = pa.FixedSizeListArray.from_arrays(self.logits.astype(float).ravel(), self.logits.shape[1])
        return table_bytes(
            pa.table(
                {"document": self.documents, "label": self.cells, "logits": logits, "group": self.groups}
            )
        )
