"""spaCy's training data: `cats` gives each category a number from 0 to 1."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from docstrata.corpus.tables.cells import is_blank, read_mark
from docstrata.corpus.tables.layouts.content import Content
from docstrata.corpus.tables.names import LABEL_NAMES, by_name
from docstrata.corpus.tables.records import Record, Records, as_text, listing
from docstrata.system.errors import UserError

_PREFIX = "cats."
_SCORES = "Values between 0 and 1 may be a model's scores, so 'cats' is not taken as the label column"


def read(content: Content[Record]) -> Records | None:
    """Gather the categories that apply to each document in the column `cats`, if the table has any."""
    table = content.table
    categories = [column for column in table.columns if column.startswith(_PREFIX)]
    others = [column for column in table.columns if column not in categories]
    # One category is an ordinary 0/1 column, and beside a label column the categories are predictions.
    if len(categories) < 2 or by_name(others, LABEL_NAMES[0]):
        return None

    def applies(key: str, cell: Any, number: int) -> bool:
        mark = read_mark(as_text(cell), key)
        if mark is not None:
            return mark
        try:
            score = float(as_text(cell))
        except ValueError:
            where = f"{content.name}, {table.unit} {number}"
            raise UserError(f"{where}: {key!r} holds {listing([as_text(cell)])}; write 1 or 0.") from None
        return score >= 0.5

    def rows() -> Iterator[Record]:
        for number, cells in content.items:
            given = {
                key: cell for key, cell in cells.items() if key.startswith(_PREFIX) and not is_blank(cell)
            }
            labels = [key.removeprefix(_PREFIX) for key, cell in given.items() if applies(key, cell, number)]
            yield number, cells | {"cats": labels if given else None}

    values = (as_text(cells.get(key)) for _, cells in content.sample for key in categories)
    doubt = _SCORES if any(map(_is_fraction, values)) else None
    columns = list(dict.fromkeys([*others, "cats", *categories]))
    return replace(
        table,
        columns=columns,
        rows=rows(),
        layout="spaCy",
        answers=["cats"],
        doubt_of_answers=doubt,
        bookkeeping=categories,
    )


def _is_fraction(value: str) -> bool:
    try:
        return 0 < float(value) < 1
    except ValueError:
        return False
