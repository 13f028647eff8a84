"""Word vectors from a file: GloVe or .vec text, plain or packed, or the vectors.parquet of another run."""

import gzip
import io
import logging
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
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
_GZIP, _ZIP, _FASTTEXT_MODEL = b"\x1f\x8b", b"PK\x03\x04", b"\xba\x16\x4f\x2f"  # how such files begin
_UNDECODED = re.compile("[\udc80-\udcff]")

Rows = Iterator[tuple[str, Sequence[Any]]]  # a word and its numbers, which are read only if it is wanted

log = logging.getLogger(__name__)


def read_vectors(path: Path, vocabulary: Vocabulary, settings: EmbedSettings) -> np.ndarray:
    """A word that the file lacks gets noise of the same spread."""
    wanted = {word: index for index, word in enumerate(vocabulary.words)}
    exact: dict[int, np.ndarray] = {}
    normalised: dict[int, np.ndarray] = {}
    place = [1]  # the line that is being read
    rows = (
        _parquet_rows(path, place) if path.suffix == ".parquet" else _text_rows(path, settings.width, place)
    )
    try:
        for word, numbers in rows:
            found = exact if word in wanted else normalised
            form = word if word in wanted else normalise(word, vocabulary.settings)
            if form in wanted and wanted[form] not in found:
                vector = np.asarray(numbers, dtype=float)
                if not (np.abs(vector) <= LARGEST_VALUE).all():
                    raise ValueError(f"it has NaN, or a number past {LARGEST_VALUE:g}")
                found[wanted[form]] = vector.astype(np.float32)
    except UserError:
        raise
    except (zipfile.BadZipFile, RuntimeError, OSError) as error:
        raise UserError(
            f"embed.path: cannot read {path} ({error}); download it again, or unpack it"
        ) from None
    except (ValueError, KeyError, EOFError, zlib.error, pa.ArrowException) as error:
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


def _text_rows(path: Path, preferred_width: int, place: list[int]) -> Rows:
    width, promised, n_rows, n_undecoded = 0, None, 0, 0
    with _unpacked(path, preferred_width) as stream:
        file = io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape")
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
                # Published files have a few words that were cut in the middle of a character.
                if _UNDECODED.search(word := " ".join(fields[:-width])):
                    n_undecoded += 1
                else:
                    yield word, fields[-width:]
    if n_undecoded:
        log.warning("%s: words that are not UTF-8, and were skipped: %d", path.name, n_undecoded)
    if promised is not None and n_rows < promised:
        log.warning("%s promises %d vectors but holds %d; it may be cut short", path.name, promised, n_rows)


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
    names = [
        name for name in archive.namelist() if not re.search(r"(?i)(^|/)(\.|readme|licen[cs]e)|/$", name)
    ]
    names = [name for name in names if name.endswith((".vec", ".txt"))] or names
    chosen = names if len(names) == 1 else [name for name in names if f".{preferred_width}d." in name]
    if len(chosen) != 1:
        raise UserError(
            f"embed.path: {path} holds {', '.join(names[:6]) or 'no vectors'}; "
            "choose one by its width with embed.width, or unpack it and name that"
        )
    log.info("reading %s from %s", chosen[0], path.name)
    return chosen[0]


def _is_number(field: str) -> bool:
    return field.lstrip("-").replace(".", "", 1).isdecimal()


def _parquet_rows(path: Path, place: list[int]) -> Rows:
    for shard in read_shards(path, ["word", "vector"]):
        vectors = pc.list_flatten(shard["vector"]).to_numpy().reshape(len(shard), -1)
        yield from zip(shard["word"].to_pylist(), vectors, strict=True)
        place[0] += len(shard)
