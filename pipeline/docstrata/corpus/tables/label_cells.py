"""A row's label as text: one label as it is written, and none or several as a JSON array."""

import json
import logging
from collections.abc import Callable, Sequence
from typing import Any

from docstrata.corpus.tables.records import Record, Skip, as_text, listing
from docstrata.system.errors import UserError

LabelReader = Callable[[dict[str, Any], str], str | Skip | None]  # takes a row's cells and its place

log = logging.getLogger(__name__)

_MARKS = {
    **dict.fromkeys(["1", "1.0", "1,0", "true", "yes", "x"], True),
    **dict.fromkeys(["0", "0.0", "0,0", "false", "no"], False),
}


def read_mark(cell: str, column: str) -> bool | None:
    """What a cell of a tag's column says. Surveys mark an option by repeating its name."""
    return True if cell.strip() == column else _MARKS.get(cell.strip().casefold())


def is_plain(cell: Any) -> bool:
    """Whether a cell is one value or a list of values, with no objects or spans inside."""
    return not any(
        isinstance(each, list | dict | tuple) for each in (cell if isinstance(cell, list) else [cell])
    )


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def label_reader(column: str | None, tags: Sequence[str], sample: Sequence[Record]) -> LabelReader:
    vectors = [_as_vector(cell) for _, cells in sample if not is_blank(cell := cells.get(column or ""))]
    if has_vectors := all(vectors) and len({len(each or ()) for each in vectors}) == 1:
        log.info("%r holds vectors of zeros and ones, so a label is named by its place, from 0.", column)

    def read_column(cells: dict[str, Any], place: str) -> str | Skip | None:
        cell = cells.get(column) if column is not None else None
        if is_blank(cell):
            return None
        if has_vectors and (vector := _as_vector(cell)):
            return _written([str(index) for index, mark in enumerate(vector) if mark])
        if isinstance(cell, str | Skip):
            return cell
        if not isinstance(cell, list) or not is_plain(cell):
            raise UserError(
                f"{place}: {column!r} holds spans or objects where a label or a list of labels belongs; "
                "convert the column, or name another with --label."
            )
        labels = [as_text(each) for each in cell if not is_blank(each)]
        return _written(labels) if labels or not cell else None

    def marks(cells: dict[str, Any]) -> dict[str, bool | None]:
        return {tag: read_mark(as_text(cells[tag]), tag) for tag in tags if not is_blank(cells.get(tag))}

    # Where "no" is written out, a row of blanks was not annotated.
    writes_no = any(False in marks(cells).values() for _, cells in sample)

    def read_tags(cells: dict[str, Any], place: str) -> str | Skip | None:
        found = marks(cells)
        for tag, mark in found.items():
            if isinstance(cells[tag], Skip):
                return cells[tag]
            if mark is None:
                raise UserError(
                    f"{place}: {listing([as_text(cells[tag])])} in the column {tag!r} does not say whether "
                    "that tag applies; write 1 or 0, or name a single column with --label."
                )
        return None if writes_no and not found else _written([tag for tag in found if found[tag]])

    return read_tags if tags else read_column


def _as_vector(cell: Any) -> list[bool | None] | None:
    """None unless it is a list of two marks or more, or the text of one."""
    if isinstance(cell, str) and cell.startswith("["):
        cell = cell.strip("[]").replace(",", " ").split()
    marks = [_MARKS.get(as_text(each).removesuffix(".")) for each in cell] if isinstance(cell, list) else []
    return marks if len(marks) > 1 and None not in marks else None


def _written(labels: list[str]) -> str:
    labels = list(dict.fromkeys(labels))
    return labels[0] if len(labels) == 1 else json.dumps(labels, ensure_ascii=False)
