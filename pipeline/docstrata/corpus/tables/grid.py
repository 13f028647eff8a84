"""Find the table in a grid of cells, from a sheet or a delimited file: its header, then its rows."""

import logging
import re
from collections.abc import Iterator, Sequence
from statistics import mode

from docstrata.corpus.tables import limits
from docstrata.corpus.tables.names import HEADER_NAMES, ROLE_NAMES, name_key
from docstrata.corpus.tables.records import Record, Records, peek, unique_names
from docstrata.errors import UserError

log = logging.getLogger(__name__)

# A number as the user's editor shows it, and the cells. A line with nothing on it has no cells.
GridRow = tuple[int, list[str]]

HEADER_SEARCH_ROWS = 40
_LONGEST_NAME = 200
_NUMBER = re.compile(r"[-+]?\d+(?:[.,]\d+)?")


def count_filled(cells: Sequence[str]) -> int:
    return sum(1 for cell in cells if cell and not cell.isspace())


def count_names(cells: Sequence[str], named: Sequence[str]) -> int:
    """How many cells are familiar column names. One that the user gave counts twice."""
    keys = {name_key(cell) for cell in cells if len(cell) <= _LONGEST_NAME} - {""}
    given = keys & {name_key(name) for name in named if not name.isdigit()}
    return len(keys & HEADER_NAMES - given) + 2 * len(given)


def find_start(rows: Sequence[list[str]], named: Sequence[str]) -> int:
    """The index of the table's first row, below any title or export details. No row is blank."""
    top = rows[:HEADER_SEARCH_ROWS]
    names = [count_names(cells, named) for cells in top]
    wide_names = [count if count_filled(cells) > 1 else 0 for count, cells in zip(names, top, strict=True)]
    if max(wide_names) > 1:
        return wide_names.index(max(wide_names))
    # The last of equally common widths, since titles come first.
    usual = mode(count_filled(cells) for cells in reversed(rows))
    for index, cells in enumerate(top):
        filled = count_filled(cells)
        is_detail = cells[0].startswith("#") or cells[0].rstrip().endswith(":")
        if usual == 1 and filled == 1:
            # Only a familiar name just below tells a title from the header of a single column.
            return next((below for below in range(index, min(index + 3, len(top))) if names[below]), index)
        if filled >= usual and not (is_detail and index + 1 < len(top) and max(wide_names[index + 1 :])):
            return index
        # A header may leave a cell blank, as over a pandas index, or be narrower than rows at fault.
        if filled > 1 and not is_detail and (names[index] or filled == usual - 1 or len(cells) < usual):
            return index
    return 0


def _is_header(first: list[str], below: Sequence[list[str]], named: Sequence[str]) -> bool:
    cells = [cell.strip() for cell in first]
    written = [cell for cell in cells if cell]
    names = count_names(cells, named)
    if names > 1 or (len(written) > 1 and written == [str(number) for number in range(len(written))]):
        return True
    others = [row for row in below if row != first]
    for position, cell in enumerate(cells):
        if cell and any(row[position].strip() == cell for row in others if position < len(row)):
            return False
    if names:
        return True
    return not any(_reads_as_data(cell, alone=len(written) == 1) for cell in written)


def _reads_as_data(cell: str, alone: bool) -> bool:
    words = cell.casefold().split()
    if len(cell) > _LONGEST_NAME or _NUMBER.fullmatch(cell):
        return True
    if (len(words) > 1 and cell.endswith((".", "!"))) or cell.endswith("。"):
        return True
    if alone:
        return len(words) > 3 or (len(words) > 1 and words[-1].removesuffix("s") not in ROLE_NAMES)
    # A survey's columns are named by its questions.
    return len(words) > 4 and not cell.endswith(("?", ":"))


def read_grid(grid: Iterator[GridRow], name: str, unit: str, named: Sequence[str]) -> Records:
    sample, grid = peek(grid, lambda row: sum(map(len, row[1])))
    numbers = [number for number, cells in sample if count_filled(cells)]
    rows = [cells for _, cells in sample if count_filled(cells)]
    if not rows:
        raise UserError(f"{name} is empty; give a table with a header and a row for each document.")
    start = find_start(rows, named)
    first, body = rows[start], rows[start + 1 :]
    limits.require_within(
        len(first), limits.MOST_COLUMNS, "columns", name, "remove those that are not needed"
    )
    if start:
        log.info("The table starts at %s %d; what is above it is ignored.", unit, numbers[start])

    has_header = _is_header(first, body, named)
    if not has_header:
        log.warning("%s seems to have no header, so %s %d is read as a document.", name, unit, numbers[start])
    columns = unique_names(first if has_header else [""] * len(first))
    used = [
        column
        for position, column in enumerate(columns)
        if any(count_filled(cells[position : position + 1]) for cells in rows[start:])
    ]
    # Some programs end every row but the header with a separator.
    widest = max(len(first), min(map(len, body), default=0))
    data = (row for row in grid if row[0] >= numbers[start] + has_header)
    header = first if has_header else None
    return Records(used, _records(data, columns, header, widest, len(used) == 1, name, unit), unit)


def _records(
    rows: Iterator[GridRow],
    columns: list[str],
    header: list[str] | None,
    widest: int,
    one_column: bool,
    name: str,
    unit: str,
) -> Iterator[Record]:
    header_key = [cell.strip().casefold() for cell in header or []]
    blank = repeated = short = first_short = waiting = 0
    for number, cells in rows:
        # In a single column a blank row is an empty document, unless only blank lines follow it.
        if not count_filled(cells) and not (one_column and len(cells) == 1):
            waiting += 1
            continue
        if one_column:
            yield from ((earlier, {}) for earlier in range(number - waiting, number))
        else:
            blank += waiting
        waiting = 0
        if len(cells) > widest or count_filled(cells[len(columns) :]):
            raise UserError(
                f"{name}, {unit} {number} has {len(cells)} cells where the table has {len(columns)} columns; "
                "put double quotes around any text that contains the separator."
            )
        if not one_column and [cell.strip().casefold() for cell in cells] == header_key:
            repeated += 1
            continue
        if len(cells) < len(columns):
            short, first_short = short + 1, first_short or number
        yield number, dict(zip(columns, cells, strict=False))

    if blank:
        log.info("Blank rows, which are not documents: %d.", blank)
    if repeated:
        log.info("Repeats of the header, which are not documents: %d.", repeated)
    if short:
        log.warning(
            "Rows with too few cells: %d, the first at %s %d. The missing cells are read as empty; "
            "if a text has a line break, put double quotes around it.",
            *(short, unit, first_short),
        )
