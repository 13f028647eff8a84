"""Word vectors from a file: GloVe or .vec text, or the vectors.parquet of another run."""

import gzip
import logging
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docstrata.config.sections import EmbedSettings
from docstrata.system.errors import UserError
from docstrata.system.storage import read_shards
from docstrata.text.vocabulary import Vocabulary, normalise

LARGEST_VALUE = 1e6

Rows = Iterator[tuple[str, Sequence[Any]]]  # a word and its numbers, which are read only if it is wanted

log = logging.getLogger(__name__)


def read_vectors(path: Path, vocabulary: Vocabulary, settings: EmbedSettings) -> np.ndarray:
    """A word that the file lacks gets noise of the same spread."""
    wanted = {word: index for index, word in enumerate(vocabulary.words)}
    exact: dict[int, np.ndarray] = {}
    normalised: dict[int, np.ndarray] = {}
    place = [1]  # the line that is being read
    try:
        for word, numbers in (_parquet_rows if path.suffix == ".parquet" else _text_rows)(path, place):
            found = exact if word in wanted else normalised
            form = word if word in wanted else normalise(word, vocabulary.settings)
            if form in wanted and wanted[form] not in found:
                vector = np.asarray(numbers, dtype=float)
                if not (np.abs(vector) <= LARGEST_VALUE).all():
                    raise ValueError(f"it has NaN, or a number past {LARGEST_VALUE:g}")
                found[wanted[form]] = vector.astype(np.float32)
    except (ValueError, KeyError, EOFError, zlib.error, gzip.BadGzipFile, pa.ArrowException) as error:
        raise UserError(
            f"embed.path: line {place[0]} of {path} is not a word and its numbers "
            f"({' '.join(str(error).split())}); give GloVe or .vec text in UTF-8, or a run's vectors.parquet"
        ) from None
    found = normalised | exact
    if not found:
        raise UserError(f"embed.path: {path} has none of the vocabulary's words; check its language")
    log.info("%s covers %s of %s vocabulary words", path.name, f"{len(found):,}", f"{len(vocabulary):,}")
    known = np.stack(list(found.values()))
    shape = len(vocabulary), known.shape[1]
    noise = np.random.default_rng(settings.seed).standard_normal(shape, np.float32)
    vectors = known.mean(0) + known.std(0) * noise
    vectors[list(found)] = known
    return vectors


def _text_rows(path: Path, place: list[int]) -> Rows:
    width, promised, n_rows = 0, None, 0
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
        for place[0], line in enumerate(file, 1):
            fields = line.rstrip().replace("\t", " ").split(" ")
            if place[0] == 1 and len(fields) == 2 and "".join(fields).isdecimal():
                promised, width = map(int, fields)
            elif line.strip():
                width, n_rows = width or len(fields) - 1, n_rows + 1
                # A few of GloVe's words hold spaces, but never among its first.
                if not 0 < width < len(fields) or (
                    n_rows == 2 and len(fields) > width + 1 and _is_number(fields[1])
                ):
                    raise ValueError(f"it has {len(fields) - 1} numbers, not {width or 'one or more'}")
                yield " ".join(fields[:-width]), fields[-width:]
    if promised is not None and n_rows < promised:
        log.warning("%s promises %d vectors but holds %d; it may be cut short", path.name, promised, n_rows)


def _is_number(field: str) -> bool:
    return field.lstrip("-").replace(".", "", 1).isdecimal()


def _parquet_rows(path: Path, place: list[int]) -> Rows:
    for shard in read_shards(path, ["word", "vector"]):
        vectors = pc.list_flatten(shard["vector"]).to_numpy().reshape(len(shard), -1)
        yield from zip(shard["word"].to_pylist(), vectors, strict=True)
        place[0] += len(shard)
