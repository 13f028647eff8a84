"""Word vectors from a file: GloVe or .vec text, plain or packed, or the vectors.parquet of another run."""

import gzip
import io
import logging
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docstrata.config.sections import EmbedSettings
from docstrata.system.errors import UserError
from docstrata.system.storage import read_shards
from docstrata.text.vocabulary import Vocabulary, normalise

LARGEST_VALUE = 1e6
# Such files begin with these bytes.
_GZIP = b"\x1f\x8b"
_ZIP = b"PK\x03\x04"
_FASTTEXT_MODEL = b"\xba\x16\x4f\x2f"
_NOT_VECTORS = re.compile(r"(?i)(^|/)(\.|readme|licen[cs]e)|/$")  # among an archive's names
_UNDECODED = re.compile("[\udc80-\udcff]")

Rows = Iterator[tuple[str, Sequence[Any]]]  # a word and its numbers, which are read only if it is wanted

log = logging.getLogger(__name__)


@dataclass
class _Position:
    """A reader keeps this up to date, so that an error can name its line."""

    line: int = 1


def read_vectors(path: Path, vocabulary: Vocabulary, settings: EmbedSettings) -> np.ndarray:
    """Return a vector for each vocabulary word. One that the file lacks gets noise of the same spread."""
    position = _Position()
    if path.suffix == ".parquet":
        rows = _parquet_rows(path, position)
    else:
        rows = _text_rows(path, settings.width, position)
    try:
        found = _vectors_by_index(rows, vocabulary)
    except UserError:
        raise
    except (zipfile.BadZipFile, RuntimeError, OSError) as error:
        raise UserError(
            f"embed.path: cannot read {path} ({error}); download it again, or unpack it"
        ) from None
    except (ValueError, KeyError, EOFError, zlib.error, pa.ArrowException) as error:
        raise UserError(
            f"embed.path: line {position.line} of {path} is not a word and its numbers "
            f"({' '.join(str(error).split())}); give GloVe or .vec text in UTF-8, or a run's vectors.parquet"
        ) from None
    if not found:
        raise UserError(f"embed.path: {path} has none of the vocabulary's words; check its language")
    log.info("%s covers %s of %s vocabulary words", path.name, f"{len(found):,}", f"{len(vocabulary):,}")

    known = np.stack(list(found.values()))
    shape = (len(vocabulary), known.shape[1])
    noise = np.random.default_rng(settings.seed).standard_normal(shape, np.float32)
    vectors = known.mean(0) + known.std(0) * noise
    vectors[list(found)] = known
    return vectors


def _vectors_by_index(rows: Rows, vocabulary: Vocabulary) -> dict[int, np.ndarray]:
    """Take each word's first row as it is spelt, or else the first row that normalises to it."""
    indices = {word: index for index, word in enumerate(vocabulary.words)}
    exact: dict[int, np.ndarray] = {}
    normalised: dict[int, np.ndarray] = {}
    for word, numbers in rows:
        if word in indices:
            found = exact
            index = indices.get(word)
        else:
            found = normalised
            index = indices.get(normalise(word, vocabulary.settings) or "")
        if index is None or index in found:
            continue
        vector = np.asarray(numbers, dtype=float)
        if not (np.abs(vector) <= LARGEST_VALUE).all():
            raise ValueError(f"it has NaN, or a number past {LARGEST_VALUE:g}")
        found[index] = vector.astype(np.float32)
    return normalised | exact


def _text_rows(path: Path, preferred_width: int, position: _Position) -> Rows:
    width = 0
    n_promised = 0  # by the header that a .vec file has
    n_rows = 0
    n_undecoded = 0
    with _unpacked(path, preferred_width) as stream:
        file = io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape")
        for number, line in enumerate(file, 1):
            position.line = number
            fields = line.rstrip().replace("\t", " ").split(" ")
            if number == 1 and len(fields) == 2 and "".join(fields).isdecimal():
                n_promised, width = map(int, fields)
                continue
            if not line.strip():
                continue
            width = width or len(fields) - 1
            n_rows += 1
            # A few of GloVe's words hold spaces, but never among its first.
            is_too_long = n_rows == 2 and len(fields) > width + 1 and _is_number(fields[1])
            if is_too_long or not 0 < width < len(fields):
                raise ValueError(f"it has {len(fields) - 1} numbers, not {width or 'one or more'}")
            word = " ".join(fields[:-width])
            # Published files have a few words that were cut in the middle of a character.
            if _UNDECODED.search(word):
                n_undecoded += 1
            else:
                yield word, fields[-width:]
    if n_rows < n_promised:
        raise UserError(
            f"embed.path: {path} promises {n_promised:,} vectors but holds {n_rows:,}; download it again, "
            "or delete its first line if you cut it short yourself"
        )
    if n_undecoded:
        log.warning("%s: words that are not UTF-8, and were skipped: %d", path.name, n_undecoded)


@contextmanager
def _unpacked(path: Path, preferred_width: int) -> Iterator[IO[bytes]]:
    with ExitStack() as stack:
        stream: Any = stack.enter_context(path.open("rb"))
        if stream.peek(4).startswith(_GZIP):
            stream = stack.enter_context(gzip.open(stream))
        elif stream.peek(4).startswith(_ZIP):
            archive = stack.enter_context(zipfile.ZipFile(stream))
            stream = stack.enter_context(archive.open(_choose_member(archive, path, preferred_width)))
        if stream.peek(4).startswith(_FASTTEXT_MODEL):
            raise UserError(f"embed.path: {path} is a binary fastText model; give the .vec file instead")
        yield stream


def _choose_member(archive: zipfile.ZipFile, path: Path, preferred_width: int) -> str:
    """fastText packs a .bin beside the .vec, and GloVe a file for each width, as in glove.6B.200d.txt."""
    names = [name for name in archive.namelist() if not _NOT_VECTORS.search(name)]
    names = [name for name in names if name.endswith((".vec", ".txt"))] or names
    chosen = names
    if len(names) > 1:
        chosen = [name for name in names if f".{preferred_width}d." in name]
    if len(chosen) != 1:
        raise UserError(
            f"embed.path: {path} holds {', '.join(names[:6]) or 'no vectors'}; "
            "choose one by its width with embed.width, or unpack it and name that"
        )
    log.info("reading %s from %s", chosen[0], path.name)
    return chosen[0]


def _is_number(field: str) -> bool:
    return field.lstrip("-").replace(".", "", 1).isdecimal()


def _parquet_rows(path: Path, position: _Position) -> Rows:
    for shard in read_shards(path, ["word", "vector"]):
        vectors = pc.list_flatten(shard["vector"]).to_numpy().reshape(len(shard), -1)
        yield from zip(shard["word"].to_pylist(), vectors, strict=True)
        position.line += len(shard)
