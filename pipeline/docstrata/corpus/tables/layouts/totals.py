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
_FOOTNOTE = re.compile(
    r"\W*(?:source:|(?:report )?(?:generated|exported|printed|downloaded) (?:on|at|by|from)\b|copyright\b)"
    r"|```$|©|\(?\d[\d,.]* (?:rows|records)(?: affected| selected)?[.)]*$",
    re.IGNORECASE,
)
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
        for record in content.items:
            cells = record[1]
            has_figures = held and len(_filled(held[0][1])) > 1
            is_note = has_figures and (len(_filled(cells)) == 1 or not _has_words(cells, _STATISTIC))
            if len(held) < _MOST_ROWS and (is_note or is_total(cells) or _is_footnote(cells)):
                held.append(record)
                continue
            for earlier in held:
                if len(_filled(earlier[1])) > 1 and is_total(earlier[1]):  # a subtotal
                    table.skipped["being totals"] += 1
                else:
                    yield earlier
            held = []
            yield record
        if held:
            table.skipped["being footnotes" if _is_footnote(held[0][1]) else "being totals"] += len(held)

    return replace(table, rows=rows())


def _is_footnote(cells: dict[str, Any]) -> bool:
    filled = [cell for _, cell in _filled(cells)]
    return len(filled) == 1 and _FOOTNOTE.match(filled[0]) is not None


def _filled(cells: dict[str, Any]) -> set[tuple[str, str]]:
    return {(column, cell) for column, cell in cells.items() if cell and not cell.isspace()}


def _heading(cells: dict[str, Any], heading: re.Pattern[str]) -> tuple[str, str] | None:
    return next((pair for pair in cells.items() if len(pair[1]) < 40 and heading.fullmatch(pair[1])), None)


def _has_words(cells: dict[str, Any], heading: re.Pattern[str]) -> bool:
    """Whether any cell is neither the heading nor a number."""
    return any(not _FIGURE.fullmatch(cell) for _, cell in _filled(cells) - {_heading(cells, heading)})
