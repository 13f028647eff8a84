"""A report's total, under its last row."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from docstrata.corpus.tables.layouts.content import Content
from docstrata.corpus.tables.names import ID_NAMES, name_key
from docstrata.corpus.tables.records import Record, Records

_TOTAL = re.compile(
    r"\W*(?:(?:grand|sub)[ -]?)?(?:totals?|sum|summe|gesamt|totale|totaal|合计|总计)"
    r"(?: (?:count|rows|records|responses))?(?:\W+\d+(?: (?:rows|records|responses))?)?\W*",
    re.IGNORECASE,
)
_STATISTIC = re.compile(r"(?:average|mean|median|count|min|max)\W*", re.IGNORECASE)
_FIGURE = re.compile(r"[^\w\s]{0,2} ?\d[\d.,: ]*[^\w\s]?|=\w+\(.*\)|-")
_MOST_ROWS = 6


def read(content: Content[Record]) -> Records | None:
    table = content.table
    if len(table.columns) < 2:
        return None
    plain = [cells for _, cells in content.sample if not _figures(cells, _TOTAL)]
    known = {pair for cells in plain for pair in cells.items()}

    def is_total(cells: dict[str, Any]) -> bool:
        """A document that says only "Total" has an id, or a label that others have too."""
        figures = _figures(cells, _TOTAL)
        if figures is None or any(name_key(column) in ID_NAMES for column, _ in figures):
            return False
        return not figures or not figures <= known

    def rows() -> Iterator[Record]:
        held: list[Record] = []  # a total and the notes below it, until it is clear that nothing follows
        is_reported = False
        for record in content.items:
            cells = record[1]
            has_figures = held and _figures(held[0][1], _TOTAL)
            is_note = has_figures and (_figures(cells, _STATISTIC) is not None or len(_filled(cells)) == 1)
            if len(held) < _MOST_ROWS and (is_note or is_total(cells)):
                held.append(record)
                continue
            if has_figures and not is_reported:
                is_reported = True
                table.problems.append(
                    f"{table.unit.capitalize()} {held[0][0]} looks like a total, but rows follow it, so it "
                    "is read as a document; remove it if it is not one."
                )
            yield from held
            held = []
            yield record
        if held:
            table.skipped["being totals"] += len(held)

    return replace(table, rows=rows())


def _filled(cells: dict[str, Any]) -> list[tuple[str, str]]:
    return [(column, cell) for column, cell in cells.items() if cell and not cell.isspace()]


def _figures(cells: dict[str, Any], heading: re.Pattern[str]) -> set[tuple[str, str]] | None:
    """The rest of a row that starts with the heading, if that is all numbers."""
    first = next((cell for cell in cells.values() if cell and not cell.isspace()), "")
    if len(first) > 40 or not heading.fullmatch(first):
        return None
    rest = _filled(cells)[1:]
    return set(rest) if all(_FIGURE.fullmatch(cell.strip()) for _, cell in rest) else None
