"""R's write.table and write.csv: text is quoted, a bare NA is missing, and row names may have no heading."""

import re
from dataclasses import replace
from itertools import chain

from docstrata.corpus.tables.delimited import SEPARATORS, split_cells
from docstrata.corpus.tables.layouts.content import Content
from docstrata.corpus.tables.layouts.headed import read_headed
from docstrata.corpus.tables.numbers import parse_numbers
from docstrata.corpus.tables.quoting import DOUBLED, ESCAPED_QUOTES, Quoting, standard_lines, written_rows
from docstrata.corpus.tables.records import Record, Records

# The values that R leaves unquoted. %s is a comma if that can be a decimal mark.
_VALUE = r"NA|NaN|TRUE|FALSE|-?Inf|\d{4}-\d\d-\d\d(?: \d\d:\d\d:\d\d)?|-?\d+(?:[.%s]\d+)?(?:e[-+]\d+)?"


def read_spaced(content: Content[str]) -> Records | None:
    """Read the default output of write.table, which has spaces between its cells."""
    return _read_quoted(content, " ", ESCAPED_QUOTES)


def read_separated(content: Content[str]) -> Records | None:
    """Read a table with any of the usual separators, if it is quoted or numbered as R does it."""
    for separator in SEPARATORS:
        for quoting in (DOUBLED, ESCAPED_QUOTES):
            if records := _read_quoted(content, separator, quoting):
                return records
    return _read_unquoted(content)


def read_numbered(content: Content[Record]) -> Records | None:
    """Read R's table once its quotes are gone, as they are when a spreadsheet has saved it.

    Its rows are numbered from 1 under a blank heading. Those of pandas are numbered from 0.
    """
    table = content.table
    unnamed = [column for column in table.columns if re.fullmatch(r"column_\d+", column)]
    if table.marks_missing or table.layout or len(unnamed) != 1:
        return None
    row_names = [cells.get(unnamed[0], "") for _, cells in content.sample]
    numbers = parse_numbers(row_names).values
    is_numbered = all(numbers.get(name) == number for number, name in enumerate(row_names, 1))
    if not is_numbered or not any("NA" in cells.values() for _, cells in content.sample):
        return None
    rows = ((number, _without_na(cells)) for number, cells in content.items)
    return replace(table, rows=rows, layout="R", marks_missing=True)


def _without_na(cells: dict[str, str]) -> dict[str, str]:
    return {column: "" if cell == "NA" else cell for column, cell in cells.items()}


def _read_quoted(content: Content[str], separator: str, quoting: Quoting) -> Records | None:
    rows = _quoted_rows(content.sample, separator, quoting)
    if len(rows) < 2:
        return None
    header, *body = rows
    widths = set(map(len, body))
    has_row_names = widths == {len(header) + 1} and _are_row_names(body)
    if not has_row_names and (widths != {len(header)} or widths == {1}):
        return None

    # Other programs quote all text too. Their files read the same, so they only go unnamed.
    has_bare_na = any("NA" in cells for cells in rows)
    is_r = has_row_names or separator == " " or header[0] == '""' or has_bare_na
    if quoting != DOUBLED and not is_r:
        return None
    records = _table(content, separator, quoting, has_row_names)
    if is_r and not records.layout:
        records = replace(records, layout="R")
    # Without a bare NA, a quoted one may be a missing value that another program has quoted.
    return replace(records, marks_missing=has_bare_na)


def _quoted_rows(sample: list[str], separator: str, quoting: Quoting) -> list[list[str]]:
    """Return the sample's cells as they are written, or no rows unless all text is quoted."""
    if len(sample) < 2 or '"' not in sample[0] + sample[1]:
        return []
    bare = _VALUE % ("" if separator == "," else ",")
    if rows := written_rows(sample, separator, quoting, bare):
        return rows
    # Under a header without quotes, a bare NA is the only sign of R.
    rows = written_rows(sample[:1], separator, quoting) + written_rows(sample[1:], separator, quoting, bare)
    quotes_needlessly = any(re.fullmatch(r'"[\w .]+"', cell) for cells in rows for cell in cells)
    if quotes_needlessly and any("NA" in cells for cells in rows[1:]):
        return rows
    return []


def _read_unquoted(content: Content[str]) -> Records | None:
    """With quote=FALSE and tabs, only the row numbers that have no heading show that R wrote it."""
    rows = [line.removesuffix("\n").split("\t") for line in content.sample]
    is_numbered = all(len(cells) == len(rows[0]) + 1 > 2 and cells[0].isdecimal() for cells in rows[1:])
    if not (is_numbered and _are_row_names(rows[1:])):
        return None
    records = _table(content, "\t", DOUBLED, has_row_names=True)
    # A quote is plain text here, so an NA after one is missing too.
    without_na = ((number, _without_na(cells)) for number, cells in records.rows)
    return replace(records, rows=without_na, layout=records.layout or "R", marks_missing=True)


def _are_row_names(rows: list[list[str]]) -> bool:
    # Some programs end every row but the header with a separator.
    return len({cells[0] for cells in rows}) == len(rows) and any(cells[-1] for cells in rows)


def _table(content: Content[str], separator: str, quoting: Quoting, has_row_names: bool) -> Records:
    lines = standard_lines(content.items, separator, quoting, missing="NA")
    if has_row_names:  # they get a blank heading
        lines = chain([f'""{separator}{next(lines)}'], lines)
    grid = split_cells(lines, content.name, content.options.named_columns, separator)
    return read_headed(grid, content.name, "line", content.options)
