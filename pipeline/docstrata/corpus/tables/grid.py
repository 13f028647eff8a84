"""A grid of cells, from a sheet or a delimited file, as records."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from docstrata.corpus.tables import limits
from docstrata.corpus.tables.header import count_filled, count_names, find_start, is_header
from docstrata.corpus.tables.records import Record, Records, listing, peek, unique_names
from docstrata.system.errors import UserError

log = logging.getLogger(__name__)

# A number as the user's editor shows it, and the cells. A line with nothing on it has no cells.
GridRow = tuple[int, list[str]]

_BLANK = logging.INFO, "Blank rows are not documents"
_REPEATED = logging.INFO, "Repeats of the header are not documents"
_SHORT = logging.WARNING, "Rows with too few cells are read as ending in empty ones"
_SPILLED = logging.WARNING, "Rows have cells right of the last named column, so a text may have been split"


@dataclass(frozen=True)
class _Shape:
    columns: list[str]
    header: list[str]  # empty if there is none
    most_cells: int
    one_column: bool


def row_size(row: GridRow) -> int:
    return sum(map(len, row[1])) + len(row[1])


def read_grid(grid: Iterator[GridRow], name: str, unit: str, named: Sequence[str]) -> Records:
    sample, grid = peek(grid, row_size)
    numbers = [number for number, cells in sample if count_filled(cells)]
    rows = [cells for _, cells in sample if count_filled(cells)]
    if not rows:
        raise UserError(f"{name} is empty; give a table with a header and a row for each document.")
    start = find_start(rows, named)
    first, body = rows[start], rows[start + 1 :]
    limits.require_within(len(first), limits.MOST_COLUMNS, "columns", name, "remove those not needed")
    if start:
        log.warning("The table starts at %s %d; what is above it is ignored.", unit, numbers[start])

    has_header = is_header(first, body, named)
    if not has_header:
        log.warning("%s seems to have no header, so %s %d is a document.", name, unit, numbers[start])
    columns = unique_names(first if has_header else [""] * len(first))
    filled = {position for cells in rows[start:] for position, cell in enumerate(cells) if cell.strip()}
    used = [column for position, column in enumerate(columns) if position in filled]
    if has_header and len(used) == 1 and not count_names(first, named):
        log.warning("%s is taken as the column's name, not as a document.", listing(used))
    # Some programs end every row but the header with a separator.
    most_cells = max(len(first), min(map(len, body), default=0))
    shape = _Shape(columns, first if has_header else [], most_cells, one_column=len(used) == 1)
    data = (row for row in grid if row[0] >= numbers[start] + has_header)
    return Records(used, _records(data, shape, name, unit), unit, marks_missing=False)


def _records(rows: Iterator[GridRow], shape: _Shape, name: str, unit: str) -> Iterator[Record]:
    width = len(shape.columns)
    header = [cell.strip().casefold() for cell in shape.header]
    named_width = max((position for position, cell in enumerate(header, 1) if cell), default=width)
    counts: Counter[tuple[int, str]] = Counter()
    first_seen: dict[tuple[int, str], int] = {}

    def note(oddity: tuple[int, str], number: int) -> None:
        counts[oddity] += 1
        first_seen.setdefault(oddity, number)

    blank_run = 0  # held back, because blank lines at the end of a file mean nothing
    for number, cells in rows:
        if not count_filled(cells) and not (shape.one_column and len(cells) == 1):
            blank_run += 1
            continue
        for earlier in range(number - blank_run, number):
            if shape.one_column:
                yield earlier, {}
            else:
                note(_BLANK, earlier)
        blank_run = 0

        if len(cells) > shape.most_cells or count_filled(cells[width:]):
            raise UserError(
                f"{name}, {unit} {number} has {len(cells)} cells where the table has {width} columns; "
                "put double quotes around any text that contains the separator."
            )
        if not shape.one_column and [cell.strip().casefold() for cell in cells] == header:
            note(_REPEATED, number)
            continue
        if len(cells) < named_width:
            note(_SHORT, number)
        if count_filled(cells[named_width:]):
            note(_SPILLED, number)
        yield number, dict(zip(shape.columns, cells, strict=False))

    for (level, message), count in counts.items():
        log.log(level, "%s: %d, the first at %s %d.", message, count, unit, first_seen[level, message])
