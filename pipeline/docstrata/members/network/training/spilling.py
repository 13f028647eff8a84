"""A corpus of any size for training: its words and units stay in files, which batches read from."""

import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import fields
from pathlib import Path
from typing import IO

import numpy as np

from docstrata.members.inputs.encoding import EncodedDocuments, Runs
from docstrata.system.storage import needing_room


def spill(shards: Iterable[EncodedDocuments], folder: Path) -> EncodedDocuments:
    """The shards, joined, without their places in the text.

    The files have no names, so they go with the process, however it ends.
    """
    files: dict[tuple[str, ...], IO[bytes]] = {}
    kinds: dict[tuple[str, ...], np.ndarray] = {}  # with no rows, for the type and the width
    with needing_room(folder), ExitStack() as stack:
        for shard in shards:
            for key, array in _arrays(shard).items():
                if key not in files:
                    files[key] = stack.enter_context(tempfile.TemporaryFile(dir=folder))
                    kinds[key] = array[:0].copy()
                files[key].write(array.astype(kinds[key].dtype, casting="safe").tobytes())
        mapped = {key: _mapped(file, kinds[key]) for key, file in files.items()}

    def runs(*key: str) -> Runs:
        return Runs(mapped[*key, "rows"], mapped[*key, "lengths"])

    return EncodedDocuments(
        **{key[0]: array for key, array in mapped.items() if len(key) == 1},
        sentence_lengths=runs("sentences") if ("sentences", "rows") in mapped else None,
        extras={key[1]: runs(*key[:2]) for key in mapped if key[0] == "extras"},
    )


def _arrays(shard: EncodedDocuments) -> dict[tuple[str, ...], np.ndarray]:
    arrays: dict[tuple[str, ...], np.ndarray] = {
        (each.name,): getattr(shard, each.name) for each in fields(shard) if each.type is np.ndarray
    }
    for name in ("word_tokens", "unit_tokens"):  # only explanations read these
        arrays[name,] = arrays[name,][:0]
    runs = {("sentences",): shard.sentence_lengths} | {
        ("extras", name): each for name, each in shard.extras.items()
    }
    for key, each in runs.items():
        if each is not None:
            arrays |= {(*key, "rows"): each.rows, (*key, "lengths"): each.lengths}
    return arrays


def _mapped(file: IO[bytes], kind: np.ndarray) -> np.ndarray:
    file.flush()
    if not file.tell():  # an empty file cannot be mapped
        return kind
    return np.asarray(np.memmap(file, kind.dtype, "r")).reshape(-1, *kind.shape[1:])
