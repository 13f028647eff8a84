"""A report's totals and footnotes, which are no documents."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from docstrata.corpus.tables.layouts.content import Content
from docstrata.corpus.tables.names import ID_NAMES, name_key
from docstrata.corpus.tables.records import Record, Records

Cells = dict[str, Any]
Entry = tuple[str, str]  # a column, and a row's cell in it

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
_LONGEST_HEADING = 39
_MOST_ROWS = 6  # of a total and its notes


class _Totals:
    """Tells a total from a document, by what the other rows of the sample are like."""

    def __init__(self, sample: list[Record]) -> None:
        rows = [cells for _, cells in sample]
        ordinary = [cells for cells in rows if not _heading(cells, _TOTAL)]
        self._known = {entry for cells in ordinary for entry in cells.items()}
        self._numeric = {column for column, cell in self._known if _FIGURE.fullmatch(cell)}
        # The uses of each heading in rows that have other words, as a class called "total" has.
        self._uses = Counter(_heading(cells, _TOTAL) for cells in rows if _has_words(cells, _TOTAL))

    def is_total(self, cells: Cells) -> bool:
        """A document whose text or class is "total" has an id, or other cells like those of the rest."""
        heading = _heading(cells, _TOTAL)
        if heading is None:
            return False
        has_words = _has_words(cells, _TOTAL)
        n_other_uses = self._uses[heading] - int(has_words)
        if n_other_uses > 0:
            return False
        rest = _filled(cells) - {heading}
        figures = {column for column, cell in rest if _FIGURE.fullmatch(cell)}
        if self._known and figures - self._numeric:  # such as a count under the labels
            return True
        if has_words:
            return False
        has_id = any(name_key(column) in ID_NAMES for column in figures)
        return not rest or not (rest <= self._known or has_id)


def read(content: Content[Record]) -> Records | None:
    """Leave out the totals and the footnotes of any table with two columns or more, and count them."""
    if len(content.table.columns) < 2:
        return None
    return replace(content.table, rows=_documents(content, _Totals(content.sample)))


def _documents(content: Content[Record], totals: _Totals) -> Iterator[Record]:
    skipped = content.table.skipped
    held: list[Record] = []  # a total and the notes below it, until it is clear that nothing follows
    for record in content.items:
        _, cells = record
        follows_figures = bool(held) and len(_filled(held[0][1])) > 1
        is_note = follows_figures and (len(_filled(cells)) == 1 or not _has_words(cells, _STATISTIC))
        if len(held) < _MOST_ROWS and (is_note or totals.is_total(cells) or _is_footnote(cells)):
            held.append(record)
            continue
        for number, earlier in held:
            if len(_filled(earlier)) > 1 and totals.is_total(earlier):  # a subtotal
                skipped["being totals"] += 1
            else:
                yield number, earlier
        held = []
        yield record
    if held:
        reason = "being footnotes" if _is_footnote(held[0][1]) else "being totals"
        skipped[reason] += len(held)


def _is_footnote(cells: Cells) -> bool:
    filled = [cell for _, cell in _filled(cells)]
    return len(filled) == 1 and _FOOTNOTE.match(filled[0]) is not None


def _filled(cells: Cells) -> set[Entry]:
    return {(column, cell) for column, cell in cells.items() if cell and not cell.isspace()}


def _heading(cells: Cells, pattern: re.Pattern[str]) -> Entry | None:
    for column, cell in cells.items():
        if len(cell) <= _LONGEST_HEADING and pattern.fullmatch(cell):
            return column, cell
    return None


def _has_words(cells: Cells, pattern: re.Pattern[str]) -> bool:
    """Say whether any cell is neither the heading nor a number."""
    rest = _filled(cells) - {_heading(cells, pattern)}
    return any(not _FIGURE.fullmatch(cell) for _, cell in rest)
