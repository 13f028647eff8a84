"""R's write.table and write.csv: text is quoted, a bare NA is missing, and row names may have no heading."""

import re
from collections.abc import Iterator
from dataclasses import replace

from docstrata.corpus.tables.delimited import SEPARATORS, split_cells
from docstrata.corpus.tables.layouts.content import Content
from docstrata.corpus.tables.layouts.headed import read_headed
from docstrata.corpus.tables.numbers import parse_numbers
from docstrata.corpus.tables.quoting import DOUBLED, ESCAPED_QUOTES, Quoting, standard_lines, written_rows
from docstrata.corpus.tables.records import Record, Records

_VALUE = r"NA|NaN|TRUE|FALSE|-?Inf|\d{4}-\d\d-\d\d(?: \d\d:\d\d:\d\d)?|-?\d+(?:[.%s]\d+)?(?:e[-+]\d+)?"


def read_spaced(content: Content[str]) -> Records | None:
    return _read_quoted(content, " ", ESCAPED_QUOTES)


def read_separated(content: Content[str]) -> Records | None:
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
    rows = (
        (number, {column: "" if cell == "NA" else cell for column, cell in cells.items()})
        for number, cells in content.items
    )
    return replace(table, rows=rows, layout="R", marks_missing=True)


def _read_quoted(content: Content[str], separator: str, quoting: Quoting) -> Records | None:
    sample = content.sample
    if len(sample) < 2 or '"' not in sample[0] + sample[1]:
        return None
    bare = _VALUE % ("" if separator == "," else ",")
    rows = written_rows(sample, separator, quoting, bare)
    if not rows:  # a header without quotes, which leaves the NA as the only sign of R
        rows = written_rows(sample[:1], separator, quoting) + written_rows(
            sample[1:], separator, quoting, bare
        )
        quotes_all_text = any(re.fullmatch(r'"[\w .]+"', cell) for cells in rows for cell in cells)
        if not (quotes_all_text and any("NA" in cells for cells in rows[1:])):
            return None
    widths = {len(cells) for cells in rows[1:]}
    has_row_names = bool(rows) and widths == {len(rows[0]) + 1} and _are_row_names(rows[1:])
    if not has_row_names and (len(rows) < 2 or widths != {len(rows[0])} or widths == {1}):
        return None

    # Other programs quote all text too. Their files read the same, so they only go unnamed.
    is_r = has_row_names or separator == " " or rows[0][0] == '""' or any("NA" in cells for cells in rows)
    if quoting != DOUBLED and not is_r:
        return None
    lines = standard_lines(content.items, separator, quoting, missing="NA")
    records = _table(lines, content, separator, has_row_names, "R" if is_r else None)
    # Without a bare NA, a quoted one may be a missing value that another program has quoted.
    return replace(records, marks_missing=any("NA" in cells for cells in rows))


def _read_unquoted(content: Content[str]) -> Records | None:
    """With quote=FALSE and tabs, only the row numbers that have no heading show that R wrote it."""
    rows = [line.removesuffix("\n").split("\t") for line in content.sample]
    is_numbered = all(len(cells) == len(rows[0]) + 1 > 2 and cells[0].isdecimal() for cells in rows[1:])
    if not (is_numbered and _are_row_names(rows[1:])):
        return None
    return _table(standard_lines(content.items, "\t", DOUBLED, missing="NA"), content, "\t", True)


def _are_row_names(rows: list[list[str]]) -> bool:
    # Some programs end every row but the header with a separator.
    return len({cells[0] for cells in rows}) == len(rows) and any(cells[-1] for cells in rows)


def _table(
    lines: Iterator[str], content: Content[str], separator: str, has_row_names: bool, layout: str | None = "R"
) -> Records:
    if has_row_names:
        lines = (line if index else f'""{separator}{line}' for index, line in enumerate(lines))
    grid = split_cells(lines, content.name, content.options.named_columns, separator)
    records = read_headed(grid, content.name, "line", content.options)
    return replace(records, layout=records.layout or layout, marks_missing=True)
