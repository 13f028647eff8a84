"""Read a large corpus line by line, gather its rows into tables, and check how many there are."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from docstrata.corpus.tables import limits
from docstrata.corpus.tables.decoding import replacing_decoder, without_surrogates
from docstrata.corpus.tables.records import take
from docstrata.corpus.tables.streams import open_bytes
from docstrata.system.errors import UserError
from docstrata.system.schemas import DOCUMENTS

Row = dict[str, Any]  # any of the columns of DOCUMENTS

# A count may lie this far from a paper's round figure, as a share of that figure.
ROUGHLY = 0.2

log = logging.getLogger(__name__)


def decoded_lines(stream: IO[bytes], name: str) -> Iterator[str]:
    """Yield UTF-8 lines with their ends. Only a line feed ends one, as reviews hold every other character."""
    with replacing_decoder(name, "lines") as decode:
        number = 0
        while line := stream.readline(limits.DOCUMENT_CHARACTERS + 1):
            number += 1
            if len(line) > limits.DOCUMENT_CHARACTERS:
                raise bad_line(name, number, f"is over {limits.DOCUMENT_CHARACTERS:,} bytes long")
            yield decode(line)


def file_lines(path: Path) -> Iterator[str]:
    """Yield the decoded lines of a file, which may be gzipped."""
    with open_bytes(path, str(path)) as stream:
        yield from decoded_lines(stream, str(path))


def bad_line(name: Path | str, number: int, problem: str) -> UserError:
    """Make the error for an unreadable line. `problem` continues the sentence "Line 7 ..."."""
    return UserError(f"{name}, line {number} {problem}; correct that line, or fetch the file again")


def batches(rows: Iterator[Row]) -> Iterator[pa.Table]:
    """Gather the rows into tables of DOCUMENTS that are small enough to hold in memory."""
    while batch := take(rows, lambda row: len(row["text"])):
        for row in batch:
            row["id"] = without_surrogates(row["id"])
            row["text"] = without_surrogates(row["text"])
        yield pa.Table.from_pylist(batch, DOCUMENTS)


def compare_count(subject: str, found: int, published: int, tolerance: float = 0.0) -> None:
    """Warn if a copy has another size than the published one. A partial copy is still of use."""
    if abs(found - published) <= tolerance * published:
        return
    expected = f"{published:,}"
    if tolerance:
        expected = f"figure of about {expected}"
    log.warning(
        "%s: %s documents, not the published %s, so scores will not compare with the paper's",
        subject,
        f"{found:,}",
        expected,
    )
