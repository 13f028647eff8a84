"""The layouts, in the order that they are tried at each stage of reading."""

from collections.abc import Iterator
from dataclasses import replace

from docstrata.corpus.tables.delimited import split_cells
from docstrata.corpus.tables.grid import GridRow
from docstrata.corpus.tables.layouts import (
    argilla,
    doccano,
    fasttext,
    hugging_face,
    label_studio,
    prodigy,
    r,
    ris,
    spacy_cats,
    spark,
    totals,
)
from docstrata.corpus.tables.layouts.content import Content, Layout
from docstrata.corpus.tables.layouts.headed import read_headed
from docstrata.corpus.tables.options import TableOptions
from docstrata.corpus.tables.records import Item, Record, Records, peek, record_size

_OWN_SYNTAX: list[Layout[str]] = [fasttext.read, ris.read, r.read_spaced]
_DIALECTS: list[Layout[str]] = [r.read_separated, spark.read]
_ANNOTATIONS: list[Layout[Record]] = [
    label_studio.read_tasks,
    label_studio.read_flat,
    prodigy.read,
    argilla.read,
    doccano.read,
    spacy_cats.read,
]


def read_own_syntax(content: Content[str]) -> Records | None:
    """Read lines that have a tool's own syntax, and so are no CSV."""
    return _first(_OWN_SYNTAX, content)


def read_separated(content: Content[str]) -> Records:
    """Read lines of separated cells, in a tool's dialect or as ordinary CSV."""
    if records := _first(_DIALECTS, content):
        return _tidy(records, content.name)
    grid = split_cells(content.items, content.name, content.options.named_columns)
    return read_cells(grid, content.name, "line", content.options)


def read_cells(grid: Iterator[GridRow], name: str, unit: str, options: TableOptions) -> Records:
    """Read rows of cells as a table, without its totals and with any annotations settled."""
    return _tidy(read_headed(grid, name, unit, options), name)


def rearrange(records: Records, name: str) -> Records:
    """Turn JSON or Parquet records into a row for each document, with its annotations settled."""
    records = _apply([hugging_face.read], records, name)
    return _apply(_ANNOTATIONS, records, name)


def _tidy(records: Records, name: str) -> Records:
    records = _apply([totals.read], records, name)
    records = _apply([r.read_numbered], records, name)
    return _apply(_ANNOTATIONS, records, name)


def _apply(layouts: list[Layout[Record]], records: Records, name: str) -> Records:
    sample, rows = peek(records.rows, record_size)
    records = replace(records, rows=rows)
    return _first(layouts, Content(name, sample, rows, table=records)) or records


def _first(layouts: list[Layout[Item]], content: Content[Item]) -> Records | None:
    for layout in layouts:
        if records := layout(content):
            return records
    return None
