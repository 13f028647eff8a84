"""Two stray quotes make valid CSV of all the rows between them, so only those rows' content shows it."""

import re
from collections.abc import Iterator

from docstrata.corpus.tables.grid import GridRow, row_size
from docstrata.corpus.tables.records import peek
from docstrata.system.errors import UserError

# Prose puts a space after its commas, so this many lines without one need no other evidence.
_FEWEST_TIGHT_LINES = 4
_FEWEST_TO_JUDGE = 5
_CLASS_WORDS = 3
_DIGITS = re.compile(r"\d+")


class _Column:
    """What the one-line rows at the start of the table have in a column."""

    def __init__(self, cells: tuple[str, ...]) -> None:
        values = [cell.strip() for cell in cells if cell.strip()]
        self._has_blanks = len(values) < len(cells)
        self._values = set(values)
        repeats = len(self._values) <= len(values) / 2
        self._patterns: set[str] = set()  # of ids, dates and scores, which do not recur
        if not repeats and len(self._values) > 1 and all(map(_DIGITS.search, values)):
            self._patterns = {_DIGITS.sub("0", value) for value in self._values}
        is_prose = any(len(value.split()) > _CLASS_WORDS for value in values)
        self._is_free = not repeats and (is_prose or not (self._patterns or len(values) < _FEWEST_TO_JUDGE))

    def knows(self, cell: str) -> bool:
        return cell.strip() in self._values or _DIGITS.sub("0", cell.strip()) in self._patterns

    def allows(self, cell: str) -> bool:
        return self._is_free or self.knows(cell) or (self._has_blanks and not cell.strip())


def refuse_swallowed_rows(rows: Iterator[GridRow], separator: str, name: str) -> Iterator[GridRow]:
    """Pass the rows on, and raise an error at one whose lines each look like a row of the table."""
    sample, rows = peek(rows, row_size)
    one_line = [cells for _, cells in sample[1:] if not _has_line_break(cells)]
    columns_by_width: dict[int, list[_Column]] = {}
    for number, cells in rows:
        width = len(cells)
        if width > 1 and _has_line_break(cells):
            if width not in columns_by_width:
                alike = [other for other in one_line if len(other) == width]
                columns_by_width[width] = list(map(_Column, zip(*alike, strict=True)))
            if _holds_rows(cells, separator, columns_by_width[width]):
                last = number + sum(cell.count("\n") for cell in cells)
                raise UserError(
                    f"{name}, line {number} opens a quote that closes on line {last}, and makes one cell of "
                    "the rows between; put double quotes around each of those two cells, and write the "
                    "quote inside it twice. If it is one text, save the table as .xlsx or JSON Lines."
                )
        yield number, cells


def _has_line_break(cells: list[str]) -> bool:
    return any("\n" in cell for cell in cells)


def _holds_rows(cells: list[str], separator: str, columns: list[_Column]) -> bool:
    lines = [line.split(separator) for line in separator.join(cells).split("\n") if line.strip()]
    full = [line for line in lines if len(line) == len(cells)]
    if len(lines) < 2 or len(full) < 0.8 * len(lines):
        return False
    # Code and aligned text have a tab on every line.
    if separator != "\t" and len(full) >= _FEWEST_TIGHT_LINES and _are_tight(full):
        return True
    quoted = next(position for position, cell in enumerate(cells) if "\n" in cell)
    n_familiar = 0
    for line in full:
        others = [(column, line[position]) for position, column in enumerate(columns) if position != quoted]
        is_allowed = all(column.allows(cell) for column, cell in others)
        if is_allowed and any(column.knows(cell) for column, cell in others):
            n_familiar += 1
    return n_familiar >= 2 and n_familiar > len(lines) / 2


def _are_tight(lines: list[list[str]]) -> bool:
    """A comma at the end of a line, before a space, or before three digits may be that of prose."""
    after_separators = [cell for line in lines for cell in line[1:]]
    n_prose = sum(bool(re.match(r"\s|$|\d{3}(?!\d)", cell)) for cell in after_separators)
    return n_prose <= 0.2 * len(after_separators)
