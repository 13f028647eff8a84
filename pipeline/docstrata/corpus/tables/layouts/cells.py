"""Rows of cells as a table, under a header of one row or several."""

from collections.abc import Iterator

from docstrata.corpus.tables.grid import GridRow, read_grid, row_size
from docstrata.corpus.tables.layouts import surveys
from docstrata.corpus.tables.layouts.content import Content
from docstrata.corpus.tables.options import TableOptions
from docstrata.corpus.tables.records import Records, peek


def read_headed(grid: Iterator[GridRow], name: str, unit: str, options: TableOptions) -> Records:
    sample, grid = peek(grid, row_size)
    content = Content(name, sample, grid, options, Records([], iter([]), unit))
    return surveys.read(content) or read_grid(grid, name, unit, options.named_columns)
