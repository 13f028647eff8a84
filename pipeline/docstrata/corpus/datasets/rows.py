"""What the streaming readers share: lines in, batches out, and a comparison with the publisher's counts."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from docstrata.corpus.tables import limits
from docstrata.corpus.tables.decoding import mending, without_surrogates
from docstrata.corpus.tables.records import take
from docstrata.corpus.tables.streams import open_bytes
from docstrata.system.errors import UserError
from docstrata.system.schemas import DOCUMENTS

Row = dict[str, Any]  # any of the columns of DOCUMENTS

# How far a count may lie from a paper's round figure.
ROUGHLY = 0.2

log = logging.getLogger(__name__)


def decoded_lines(stream: IO[bytes], name: str) -> Iterator[str]:
    """UTF-8 lines with their ends. Only a line feed ends one, since reviews hold every other character."""
    with mending(name, "lines") as decode:
        for number, line in enumerate(iter(lambda: stream.readline(limits.DOCUMENT_CHARACTERS + 1), b""), 1):
            if len(line) > limits.DOCUMENT_CHARACTERS:
                raise bad_line(name, number, f"is over {limits.DOCUMENT_CHARACTERS:,} bytes long")
            yield decode(line)


def file_lines(path: Path) -> Iterator[str]:
    with open_bytes(path, str(path)) as stream:
        yield from decoded_lines(stream, str(path))


def bad_line(name: object, number: int, problem: str) -> UserError:
    return UserError(f"{name}, line {number} {problem}; correct that line, or fetch the file again")


def batches(rows: Iterator[Row]) -> Iterator[pa.Table]:
    while batch := take(rows, lambda row: len(row["text"])):
        mended = [row | {key: without_surrogates(row[key]) for key in ("id", "text")} for row in batch]
        yield pa.Table.from_pylist(mended, DOCUMENTS)


def compare_count(subject: str, found: int, published: int, tolerance: float = 0.0) -> None:
    """A partial copy is still of use, so it is not refused."""
    if abs(found - published) > tolerance * published:
        log.warning(
            "%s: %s documents, not the published %s%s, so scores will not compare with the paper's",
            *(subject, f"{found:,}", "figure of about " if tolerance else "", f"{published:,}"),
        )
