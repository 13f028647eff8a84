"""Where a table starts, and whether its first row names the columns."""

import re
from collections.abc import Sequence
from statistics import median, mode

from docstrata.corpus.tables.names import HEADER_NAMES, ROLE_NAMES, name_key

HEADER_SEARCH_ROWS = 40
_LONGEST_NAME = 200
_NUMBER = re.compile(r"[-+]?\d+(?:[.,]\d+)?")

Rows = Sequence[list[str]]


def count_filled(cells: Sequence[str]) -> int:
    """Count the cells that hold more than white space."""
    return sum(1 for cell in cells if cell and not cell.isspace())


def count_names(cells: Sequence[str], named: Sequence[str]) -> int:
    """Count the cells that are familiar column names. One that the user gave counts twice."""
    keys = {name_key(cell) for cell in cells if len(cell) <= _LONGEST_NAME} - {""}
    given = keys & {name_key(name) for name in named if not name.isdigit()}
    return len((keys & HEADER_NAMES) - given) + 2 * len(given)


def find_start(rows: Rows, named: Sequence[str]) -> int:
    """Return the index of the table's first row, below any title or export details. No row may be blank."""
    top = rows[:HEADER_SEARCH_ROWS]
    names = []  # the number of familiar names in each row
    wide_names = []  # the same, but only in rows that could head several columns
    for index, cells in enumerate(top):
        # A document whose labels are "email" and "comment" is no header.
        count = 0 if index and _has_data(cells) else count_names(cells, named)
        names.append(count)
        is_wide = count and count_filled(cells) > 1 and not (index and _recurs(cells, rows[index:]))
        wide_names.append(count if is_wide else 0)
    if max(wide_names) > 1:
        return wide_names.index(max(wide_names))

    usual = mode(count_filled(cells) for cells in reversed(rows))  # reversed, so that a title loses a tie
    for index, cells in enumerate(top):
        filled = count_filled(cells)
        if filled == usual == 1:
            # Only a familiar name just below tells a title from the header of a single column.
            nearby = range(index, min(index + 3, len(top)))
            return next((below for below in nearby if names[below]), index)
        is_detail = cells[0].startswith("# ") or cells[0].rstrip().endswith(":")
        # A header may leave a cell blank, as over a pandas index, or be narrower than rows at fault.
        has_one_blank = usual - 1 <= filled < len(cells)
        fits = filled >= usual or (filled > 1 and (names[index] or has_one_blank))
        # Group names, with gaps between them, may stand above the names of the columns.
        is_above_names = filled < usual and not names[index] and any(wide_names[index + 1 : index + 2])
        if fits and not is_detail and not is_above_names:
            return index
    return 0


def find_row_above(rows: Rows, start: int) -> int | None:
    """Return the index of a row of data above the header, as there is when the header was sorted too."""
    body = rows[start + 1 :]
    usual = mode(map(count_filled, body or [rows[start]]))
    for index, cells in enumerate(rows[:start]):
        if count_filled(cells) >= max(usual, 2) and _has_data(cells) and _recurs(cells, body):
            return index
    return None


def may_be_a_document(heading: str, below: Rows) -> bool:
    """Say whether the first cell of a single column is as short as the texts below it, and no plain name."""
    words = heading.casefold().split()
    if not below or "_" in heading or words[-1].removesuffix("s") in ROLE_NAMES:
        return False
    # A text with no spaces, as in Chinese, is short only if it has few characters.
    texts = ["".join(cells) for cells in below]
    return median(len(text.split()) for text in texts) <= 3 and median(map(len, texts)) <= 3 * len(heading)


def is_header(first: list[str], below: Rows, named: Sequence[str]) -> bool:
    """Say whether the table's first row names the columns, or else is a document like those below it."""
    written = [cell for cell in first if cell]
    if len(written) > 1 and written == [str(number) for number in range(len(written))]:
        return True  # pandas numbers the columns that have no names
    if count_names(first, named):
        return not (_has_data(first) and _recurs(first, below))
    return not (_has_data(first) or _recurs(first, below))


def _recurs(cells: list[str], rows: Rows) -> bool:
    """Say whether a cell's value is found again in its column, as a label's is and a name's is not."""
    values = {(position, cell.strip()) for position, cell in enumerate(cells) if cell.strip()}
    others = (row for row in rows if row != cells)
    return any((position, cell.strip()) in values for row in others for position, cell in enumerate(row))


def _has_data(cells: list[str]) -> bool:
    alone = count_filled(cells) == 1
    return any(_reads_as_data(cell.strip(), alone) for cell in cells)


def _reads_as_data(cell: str, alone: bool) -> bool:
    if len(cell) > _LONGEST_NAME or _NUMBER.fullmatch(cell):
        return True
    words = cell.casefold().split()
    if cell.endswith(("。", "!")) or (cell.endswith(".") and (alone or len(cell) > 12)):
        return True
    if alone:
        return len(words) > 3 or (len(words) > 1 and words[-1].removesuffix("s") not in ROLE_NAMES)
    # A survey's columns are named by its questions.
    return len(words) > 4 and not cell.endswith(("?", ":"))
