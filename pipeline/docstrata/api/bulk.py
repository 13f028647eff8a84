"""Predict for a stream of tables: a short one here, a long one on every core or on a Ray cluster."""

from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain

import pyarrow as pa

from docstrata.api.classifier import Classifier
from docstrata.stack.stack import MANIFEST, from_files
from docstrata.system.parallel import map_shards
from docstrata.system.runtime import reuse_freed_memory

# A worker takes seconds to load a model, so this much text is read before any is started.
CHARACTERS_ALONE = 3_000_000

_loaded: dict[bytes, Classifier] = {}  # a worker's model, by its manifest


def predict_stream(
    model: Classifier, batches: Iterable[pa.Table], precision: float | None = None
) -> Iterator[tuple[pa.Table, pa.Table]]:
    """Each batch, which has a `text` column, with its predictions."""
    remaining, characters = iter(batches), 0
    for batch in remaining:
        if characters >= CHARACTERS_ALONE and model.device.type == "cpu":
            break
        characters += batch["text"].nbytes
        yield batch, model.predict_table(batch["text"].to_pylist(), precision)
    else:
        return
    waiting: deque[pa.Table] = deque()

    def texts() -> Iterator[pa.Table]:
        for each in chain([batch], remaining):
            waiting.append(each)
            yield each.select(["text"])

    # Workers are sent this very model, since training may have replaced its folder by now.
    for predictions in map_shards(partial(_predict, model.model.files(), precision), texts(), None, None):
        yield waiting.popleft(), predictions


def _predict(files: dict[str, bytes], precision: float | None, documents: pa.Table) -> pa.Table:
    if files[MANIFEST] not in _loaded:
        reuse_freed_memory()
        _loaded.clear()
        _loaded[files[MANIFEST]] = Classifier(from_files(files, "cpu"))
    return _loaded[files[MANIFEST]].predict_table(documents["text"].to_pylist(), precision)
