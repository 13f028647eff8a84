"""Stream result tables to a file that appears only when it is whole, or to standard output."""

import math
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any
from zipfile import ZipFile

import pyarrow as pa

from docstrata.corpus.tables.formulas import guard
from docstrata.corpus.tables.records import as_text
from docstrata.system.errors import UserError
from docstrata.system.storage import replacing

EXCEL_ROWS, EXCEL_COLUMNS, EXCEL_CELL_CHARACTERS = 1_048_576, 16_384, 32_767

# Whichever separator a spreadsheet assumes, it must not start a new cell inside a text.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')

Write = Callable[[pa.Table], None]


@dataclass(frozen=True)
class Writer:
    """Every table needs the same columns. One with no rows still writes the header."""

    write: Write


@contextmanager
def open_writer(path: Path | None) -> Iterator[Writer]:
    """Write the format that the path's suffix names, or CSV to standard output."""
    if path is None:
        sys.stdout.flush()
        with _delimited(sys.stdout.buffer, ",") as write:
            yield Writer(write)
        return

    is_stream = path.is_char_device() or path.is_fifo()
    open_format = _FORMATS.get(path.suffix.lower(), _FORMATS[".csv"] if is_stream else None)
    if open_format is None or path.is_dir():
        raise UserError(f"Cannot write a table to {path}; name a file that ends in {', '.join(_FORMATS)}.")
    with ExitStack() as stack:
        try:
            file = stack.enter_context(stack.enter_context(replacing(path)).open("wb"))
        except OSError as error:
            raise UserError(f"Cannot write {path} ({error.strerror}); choose another folder.") from None
        yield Writer(stack.enter_context(open_format(file)))


def _rows(table: pa.Table) -> Iterable[tuple[Any, ...]]:
    return zip(*map(_values, table.columns), strict=True)


def _values(column: pa.ChunkedArray) -> list[Any]:
    if not pa.types.is_floating(column.type):
        return column.to_pylist()
    # Through text, so that a float32's 0.1 is not written as 0.10000000149. JSON and Excel have no NaN.
    numbers = [float(text or "nan") for text in column.cast(pa.string()).to_pylist()]
    return [number if math.isfinite(number) else None for number in numbers]


def _delimited_cell(value: Any) -> str:
    cell = "" if value is None else guard(as_text(value))
    return '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell


@contextmanager
def _delimited(file: IO[bytes], separator: str) -> Iterator[Write]:
    has_header = False

    def write(table: pa.Table) -> None:
        nonlocal has_header
        rows = _rows(table) if has_header else [tuple(table.column_names), *_rows(table)]
        has_header = True
        lines = (separator.join(map(_delimited_cell, row)) or '""' for row in rows)
        file.write("".join(line + "\n" for line in lines).encode())
        file.flush()

    yield write


@contextmanager
def _json_lines(file: IO[bytes]) -> Iterator[Write]:
    def write(table: pa.Table) -> None:
        names = table.column_names
        for row in _rows(table):
            line = as_text(dict(zip(names, row, strict=True)))
            # Some readers take these three characters for line ends.
            line = re.sub("[\x85\u2028\u2029]", lambda match: f"\\u{ord(match[0]):04x}", line)
            file.write(line.encode() + b"\n")

    yield write


@contextmanager
def _parquet(file: IO[bytes]) -> Iterator[Write]:
    import pyarrow.parquet as pq

    writer = None
    with ExitStack() as stack:

        def write(table: pa.Table) -> None:
            nonlocal writer
            writer = writer or stack.enter_context(pq.ParquetWriter(file, table.schema))
            writer.write_table(table)

        yield write
        if writer is None:
            write(pa.table({}))


@contextmanager
def _workbook(file: IO[bytes]) -> Iterator[Any]:
    import xlsxwriter

    # XlsxWriter keeps the rows in files of its own, which it neither closes nor removes after an error.
    with TemporaryDirectory(".partial", ".", Path(file.name).parent, ignore_cleanup_errors=True) as folder:
        workbook = xlsxwriter.Workbook(file, {"constant_memory": True, "use_zip64": True, "tmpdir": folder})
        try:
            yield workbook
            workbook.close()
        except BaseException as error:
            # Its own exception wraps the OSError, such as a full disk.
            cause = error.args[0] if isinstance(error, xlsxwriter.exceptions.FileCreateError) else error
            # Left to the garbage collector, each would fail again and print a traceback.
            frames = traceback.walk_tb(cause.__traceback__)
            left = [each for frame, _ in frames for each in frame.f_locals.values() if type(each) is ZipFile]
            left += [each for sheet in workbook.worksheets() for each in (sheet.fh, sheet.row_data_fh)]
            for each in left:
                with suppress(OSError, ValueError):
                    each.close()
            raise cause from None


@contextmanager
def _excel(file: IO[bytes]) -> Iterator[Write]:
    n_rows = 0
    with _workbook(file) as workbook:
        sheet = workbook.add_worksheet()
        sheet.freeze_panes(1, 0)

        def write(table: pa.Table) -> None:
            nonlocal n_rows
            for row in _rows(table) if n_rows else [tuple(table.column_names), *_rows(table)]:
                if n_rows >= EXCEL_ROWS or len(row) > EXCEL_COLUMNS:
                    raise UserError(
                        f"An Excel sheet holds {EXCEL_ROWS:,} rows and {EXCEL_COLUMNS:,} columns at most; "
                        "write .csv or .parquet instead."
                    )
                for column, value in enumerate(row):
                    if isinstance(value, int | float):
                        sheet.write(n_rows, column, value)
                    elif value is not None:
                        # A cell of type string is never run, whatever it starts with.
                        _write_string(sheet, n_rows, column, as_text(value))
                n_rows += 1

        yield write


def _write_string(sheet: Any, row: int, column: int, text: str) -> None:
    if text.startswith("'"):  # our reader takes one apostrophe off such a cell
        text = guard(text)
    if len(text) > EXCEL_CELL_CHARACTERS:
        raise UserError(
            f"Row {row + 1:,} has a cell of {len(text):,} characters, and Excel holds "
            f"{EXCEL_CELL_CHARACTERS:,} at most; write .csv or .parquet instead."
        )
    # XlsxWriter copies a string of this shape into the sheet as XML; as rich text it is escaped.
    if text.startswith("<r>") and text.endswith("</r>"):
        sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:])
    else:
        sheet.write_string(row, column, text)


_FORMATS: dict[str, Callable[[IO[bytes]], AbstractContextManager[Write]]] = {
    ".csv": partial(_delimited, separator=","),
    ".tsv": partial(_delimited, separator="\t"),
    ".jsonl": _json_lines,
    ".parquet": _parquet,
    ".xlsx": _excel,
}
