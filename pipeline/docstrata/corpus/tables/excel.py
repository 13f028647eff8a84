"""Workbooks: choose the sheet, and read its cells as text."""

import logging
import re
import zipfile
import zlib
from collections.abc import Iterator
from io import BytesIO
from typing import IO

import fastexcel
import pyarrow as pa

from docstrata.corpus.tables import limits
from docstrata.corpus.tables.grid import GridRow
from docstrata.corpus.tables.header import HEADER_SEARCH_ROWS, count_filled, count_names
from docstrata.corpus.tables.layouts.recognition import read_cells
from docstrata.corpus.tables.names import name_key
from docstrata.corpus.tables.options import TableOptions
from docstrata.corpus.tables.records import Records, listing
from docstrata.system.errors import UserError

log = logging.getLogger(__name__)

_SAVE_AS_CSV = "save the sheet as CSV"
_LAST_CELL = re.compile(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"')
_MIDNIGHT = re.compile(r"(?<=^\d{4}-\d\d-\d\d) 00:00:00$")
_DAMAGE = (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, ValueError)


def read_workbook(stream: IO[bytes], name: str, options: TableOptions) -> Records:
    content = stream.read(limits.WORKBOOK_BYTES + 1)
    limits.require_within(len(content), limits.WORKBOOK_BYTES, "bytes", name, _SAVE_AS_CSV)
    try:
        if content.startswith(b"PK"):
            _check_unpacked_size(content, name)
        sheet = _choose_sheet(fastexcel.read_excel(content), name, options)
        cells, errors = sheet.to_arrow_with_errors()
    except UserError:
        raise
    except _DAMAGE:
        raise UserError(
            f"{name} is damaged, locked by a password, or not a workbook; save it again as .xlsx or CSV."
        ) from None
    if errors and errors.errors:
        log.warning(
            "Cells with an error such as #N/A are read as empty: %d, the first in row %d.",
            *(len(errors.errors), min(error.position[0] for error in errors.errors) + 1),
        )
    return read_cells(_grid(cells), name, "row", options)


def _check_unpacked_size(content: bytes, name: str) -> None:
    with zipfile.ZipFile(BytesIO(content)) as archive:
        size = sum(member.file_size for member in archive.infolist())
        limits.require_within(size, limits.UNPACKED_WORKBOOK_BYTES, "bytes unpacked", name, _SAVE_AS_CSV)
        for member in archive.infolist():
            with archive.open(member) as part:
                last_cell = _LAST_CELL.search(part.read(4096))
            # A sheet is loaded as a full rectangle, so one far-off cell can take all memory.
            if last_cell:
                width = sum((letter - 64) * 26**place for place, letter in enumerate(last_cell[1][::-1]))
                address = (last_cell[1] + last_cell[2]).decode()
                cure = f"clear the cells near {address}, or {_SAVE_AS_CSV}"
                limits.require_within(width * int(last_cell[2]), limits.SHEET_CELLS, "cells", name, cure)


def _choose_sheet(workbook: fastexcel.ExcelReader, name: str, options: TableOptions) -> fastexcel.ExcelSheet:
    def load(title: str, n_rows: int | None = None) -> fastexcel.ExcelSheet:
        return workbook.load_sheet(title, header_row=None, skip_rows=0, n_rows=n_rows, dtypes="string")

    titles = workbook.sheet_names
    if options.sheet is not None:
        for title in sorted(titles, key=lambda title: title != options.sheet):
            if name_key(title) == name_key(options.sheet):
                return load(title)
        raise UserError(f"{name} has no sheet {options.sheet!r}; give --sheet one of {listing(titles)}.")
    if len(titles) == 1:
        return load(titles[0])

    filled, headed = [], []
    for title in titles:
        top = load(title, HEADER_SEARCH_ROWS)
        rows = [cells for _, cells in _grid(top.to_arrow()) if cells]
        if rows and top.visible == "visible":
            filled.append(title)
            if any(count_names(cells, options.named_columns) for cells in rows):
                headed.append(title)
    candidates = headed or filled or titles[:1]
    if len(candidates) != 1:
        raise UserError(f"{name} has several sheets; choose one with --sheet: {listing(filled)}.")
    log.info("Reading the sheet %r, of %s.", candidates[0], listing(titles))
    return load(candidates[0])


def _grid(sheet: pa.RecordBatch) -> Iterator[GridRow]:
    columns = [column.to_pylist() for column in sheet.columns]
    for number, row in enumerate(zip(*columns, strict=True), 1):
        cells = [_MIDNIGHT.sub("", cell) if cell and len(cell) < 20 else cell or "" for cell in row]
        yield number, [cell.replace("\r\n", "\n") for cell in cells] if count_filled(cells) else []
