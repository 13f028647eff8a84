"""Train on a corpus of any size: its words and units stay in files, which batches read from."""

import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import numpy as np

from docstrata.members.inputs.encoding import EncodedDocuments, Runs
from docstrata.system.storage import reporting_full_disk

SENTENCES = "sentence_lengths"


def spill(shards: Iterable[EncodedDocuments], folder: Path) -> EncodedDocuments:
    """Join one or more shards in mapped files, without the indices that tie words and units to tokens.

    The files have no names, so they go with the process, however it ends.
    """
    files: dict[str, IO[bytes]] = {}
    templates: dict[str, np.ndarray] = {}  # with no rows, for the type and the width
    with reporting_full_disk(folder), ExitStack() as stack:
        for shard in shards:
            for name, array in _named_arrays(shard).items():
                if name not in files:
                    files[name] = stack.enter_context(tempfile.TemporaryFile(dir=folder))
                    templates[name] = array[:0].copy()
                files[name].write(array.astype(templates[name].dtype, casting="safe").tobytes())
        mapped = {name: _map_file(file, templates[name]) for name, file in files.items()}
    return _from_named_arrays(mapped)


def _named_arrays(shard: EncodedDocuments) -> dict[str, np.ndarray]:
    """Return the plain arrays by their fields' names, and any runs as NAME.rows and NAME.lengths."""
    arrays = {name: getattr(shard, name) for name in shard.array_names()}
    for name in ("word_tokens", "unit_tokens"):  # only explanations read these
        arrays[name] = arrays[name][:0]
    for name, runs in {SENTENCES: shard.sentence_lengths, **shard.extras}.items():
        if runs is not None:
            arrays[f"{name}.rows"] = runs.rows
            arrays[f"{name}.lengths"] = runs.lengths
    return arrays


def _from_named_arrays(arrays: dict[str, np.ndarray]) -> EncodedDocuments:
    plain = {name: arrays[name] for name in EncodedDocuments.array_names()}
    names = [name.removesuffix(".rows") for name in arrays if name.endswith(".rows")]
    runs = {name: Runs(arrays[f"{name}.rows"], arrays[f"{name}.lengths"]) for name in names}
    sentence_lengths = runs.pop(SENTENCES, None)
    return EncodedDocuments(**plain, sentence_lengths=sentence_lengths, extras=runs)


def _map_file(file: IO[bytes], template: np.ndarray) -> np.ndarray:
    file.flush()
    if not file.tell():  # an empty file cannot be mapped
        return template
    return np.asarray(np.memmap(file, template.dtype, "r")).reshape(-1, *template.shape[1:])
