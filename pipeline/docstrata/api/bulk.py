"""Predict for a stream of tables: a short one here, a long one on every core or on a Ray cluster."""

from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import pyarrow as pa
import torch

from docstrata.api.classifier import Classifier
from docstrata.system.cluster import Shipped
from docstrata.system.parallel import map_shards
from docstrata.system.runtime import reuse_freed_memory

# A worker takes seconds to load a model, so this much text is read before any is started.
CHARACTERS_ALONE = 3_000_000

_loaded: dict[str, Classifier] = {}  # a worker's model, by its digest


def predict_batches(
    model: Classifier, folder: Path, batches: Iterable[pa.Table]
) -> Iterator[tuple[pa.Table, pa.Table]]:
    """Each batch, which has a `text` column, with its predictions. `model` is the one in `folder`."""
    remaining, characters = iter(batches), 0
    for batch in remaining:
        if characters >= CHARACTERS_ALONE and model.device == torch.device("cpu"):
            break
        characters += batch["text"].nbytes
        yield batch, model.predict_table(batch["text"].to_pylist())
    else:
        return
    waiting: deque[pa.Table] = deque()

    def texts() -> Iterator[pa.Table]:
        for each in chain([batch], remaining):
            waiting.append(each)
            yield each.select(["text"])

    for predictions in map_shards(partial(predict_shard, Shipped(folder)), texts(), None, None):
        yield waiting.popleft(), predictions


def predict_shard(folder: Shipped, documents: pa.Table) -> pa.Table:
    if folder.digest not in _loaded:
        reuse_freed_memory()
        _loaded.clear()
        _loaded[folder.digest] = Classifier.load(folder.local(), "cpu")
    return _loaded[folder.digest].predict_table(documents["text"].to_pylist())
