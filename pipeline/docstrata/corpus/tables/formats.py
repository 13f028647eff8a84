"""Choose a file's reader: by its content where that is certain, otherwise by its extension."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from gzip import GzipFile
from pathlib import Path
from typing import IO

from docstrata.corpus.tables import limits
from docstrata.corpus.tables.decoding import find_encoding, read_lines
from docstrata.corpus.tables.delimited import SEPARATORS
from docstrata.corpus.tables.header import count_names
from docstrata.corpus.tables.json_rows import looks_like_json, read_json
from docstrata.corpus.tables.layouts import fasttext
from docstrata.corpus.tables.layouts.content import Content
from docstrata.corpus.tables.layouts.recognition import read_own_syntax, read_separated, rearrange
from docstrata.corpus.tables.names import TEXT_NAMES, name_key
from docstrata.corpus.tables.options import TableOptions
from docstrata.corpus.tables.plain import read_document, read_folder, read_line_documents
from docstrata.corpus.tables.records import Records, peek
from docstrata.corpus.tables.streams import first_bytes, open_bytes
from docstrata.system.errors import UserError

log = logging.getLogger(__name__)

_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_FOREIGN_MARKS = (
    b"%PDF-",
    b"{\\rtf",
    b"\x89PNG",
    b"\xff\xd8\xff",
    b"BZh91AY",
    b"\xfd7zXZ",
    b"\x28\xb5\x2f\xfd",
)
_FOREIGN_SUFFIXES = {".zip", ".tar", ".tgz", ".doc", ".docx", ".odt", ".pptx", ".numbers"}
_TABLE_SUFFIXES = {".csv", ".tsv", ".tab", ".xls", ".xlsx", ".parquet"}
_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}


@contextmanager
def open_records(path: Path, name: str, options: TableOptions, needs_labels: bool) -> Iterator[Records]:
    if path.name != "-" and path.is_dir():
        yield read_folder(path, options.encoding, needs_labels)
        return
    if needs_labels and path.is_file():
        size = path.stat().st_size
        limits.require_within(size, limits.LABELLED_FILE_BYTES, "bytes", name, "use a sample of it")
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    with open_bytes(path, name) as stream:
        records = _read_binary(stream, name, suffix, options)
        yield records or _read_text(stream, name, suffix, options, needs_labels)


def _read_binary(stream: IO[bytes], name: str, suffix: str, options: TableOptions) -> Records | None:
    start = first_bytes(stream)
    if start.startswith(_FOREIGN_MARKS) or suffix in _FOREIGN_SUFFIXES:
        raise UserError(
            f"{name} is in a format that cannot be read; unpack it, or save it as plain text, CSV, "
            "JSON Lines, Parquet or Excel."
        )
    # These two readers are imported late, since their libraries slow every start.
    if start.startswith(_WORKBOOK_MARKS):
        from docstrata.corpus.tables.excel import read_workbook

        return read_workbook(stream, name, options)
    if start.startswith(b"PAR1\x15"):
        from docstrata.corpus.tables.parquet import read_parquet

        if isinstance(stream, GzipFile):
            raise UserError(f"{name} is a gzipped Parquet file; unpack it first.")
        return rearrange(read_parquet(stream, name), name)
    return None


def _read_text(
    stream: IO[bytes], name: str, suffix: str, options: TableOptions, needs_labels: bool
) -> Records:
    encoding = options.encoding or find_encoding(stream, name)
    if encoding == "cp1252" and not options.encoding:
        log.info("Reading %s as Windows-1252; --encoding names another.", name)
    sample, text = peek(read_lines(stream, name, encoding), len)
    opening = "".join(sample).lstrip()[:10_000]
    content = Content(name, sample, text, options)

    if options.lines and not needs_labels:
        return fasttext.read(content) or read_line_documents(text, name)
    if not looks_like_json(opening) and (records := read_own_syntax(content)):
        return records
    is_table = needs_labels or bool(options.text) or suffix in _TABLE_SUFFIXES | _JSON_SUFFIXES
    has_header = _has_header(opening, options)
    if not is_table and suffix == ".txt":
        if has_header or looks_like_json(opening):
            log.warning("%s is read as one document; to read it as a table, name a column with --text.", name)
        return read_document(text, name)
    if looks_like_json(opening) or (suffix in _JSON_SUFFIXES and not has_header):
        return rearrange(read_json(text, name), name)
    if is_table or has_header:
        return read_separated(content)
    return read_document(text, name)


def _has_header(opening: str, options: TableOptions) -> bool:
    """Whether text of no known format opens with column names, so that it cannot be prose."""
    line = opening.partition("\n")[0]
    cells = [cell.strip('" ') for cell in re.split(f"[{SEPARATORS}]", line)]
    if len(cells) == 1:
        return "\n" in opening.strip() and line.strip('"') in (*options.prefer_text, "text")
    has_text_name = any(name_key(cell) in names for names in TEXT_NAMES for cell in cells)
    return count_names(cells, options.named_columns) > 1 or (has_text_name and ", " not in line)
