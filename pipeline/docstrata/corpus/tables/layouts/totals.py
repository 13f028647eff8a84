"""A report's total, under its last row."""

import re
from collections import Counter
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
_FIGURE = re.compile(r" *[^\w\s]{0,2} ?\d[\d.,: ]*(?:[eE][-+]?\d+|[^\w\s])?|=\w+\(.*\)|-")
_MOST_ROWS = 6


def read(content: Content[Record]) -> Records | None:
    table = content.table
    if len(table.columns) < 2:
        return None
    plain = [cells for _, cells in content.sample if not _heading(cells, _TOTAL)]
    known = {pair for cells in plain for pair in cells.items()}
    numeric = {column for column, cell in known if _FIGURE.fullmatch(cell)}
    headings = Counter(_heading(cells, _TOTAL) for _, cells in content.sample if _has_words(cells, _TOTAL))

    def is_total(cells: dict[str, Any]) -> bool:
        """A document whose text or class is "total" has an id, or other cells like those of the rest."""
        if not (heading := _heading(cells, _TOTAL)) or headings[heading] > _has_words(cells, _TOTAL):
            return False
        rest = _filled(cells) - {heading}
        figures = {column for column, cell in rest if _FIGURE.fullmatch(cell)}
        if plain and figures - numeric:  # such as a count under the labels
            return True
        if _has_words(cells, _TOTAL):
            return False
        return not rest or not (rest <= known or any(name_key(column) in ID_NAMES for column in figures))

    def rows() -> Iterator[Record]:
        held: list[Record] = []  # a total and the notes below it, until it is clear that nothing follows
        is_reported = False
        for record in content.items:
            cells = record[1]
            has_figures = held and len(_filled(held[0][1])) > 1
            is_note = has_figures and (len(_filled(cells)) == 1 or not _has_words(cells, _STATISTIC))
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


def _filled(cells: dict[str, Any]) -> set[tuple[str, str]]:
    return {(column, cell) for column, cell in cells.items() if cell and not cell.isspace()}


def _heading(cells: dict[str, Any], heading: re.Pattern[str]) -> tuple[str, str] | None:
    return next((pair for pair in cells.items() if len(pair[1]) < 40 and heading.fullmatch(pair[1])), None)


def _has_words(cells: dict[str, Any], heading: re.Pattern[str]) -> bool:
    """Whether any cell is neither the heading nor a number."""
    return any(not _FIGURE.fullmatch(cell) for _, cell in _filled(cells) - {_heading(cells, heading)})
