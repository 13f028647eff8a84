"""spaCy's training data: `cats` gives each category a number from 0 to 1."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from docstrata.corpus.tables.label_cells import is_blank, read_mark
from docstrata.corpus.tables.layouts.content import Content
from docstrata.corpus.tables.names import LABEL_NAMES, by_name
from docstrata.corpus.tables.records import Record, Records, as_text, listing
from docstrata.system.errors import UserError

_PREFIX = "cats."
_SCORES = (
    "Some of the values in 'cats' lie between 0 and 1, as a model's scores do, and those from 0.5 up are "
    "taken as labels; if the labels are elsewhere, name their column with --label."
)


def read(content: Content[Record]) -> Records | None:
    table = content.table
    categories = [column for column in table.columns if column.startswith(_PREFIX)]
    others = [column for column in table.columns if column not in categories]
    # One category is an ordinary 0/1 column, and beside a label column the categories are predictions.
    if len(categories) < 2 or by_name(others, LABEL_NAMES[0]):
        return None

    def applies(key: str, cell: Any, number: int) -> bool:
        if (mark := read_mark(as_text(cell), key)) is not None:
            return mark
        try:
            score = float(as_text(cell))
        except ValueError:
            place = f"{content.name}, {table.unit} {number}"
            raise UserError(f"{place}: {key!r} holds {listing([as_text(cell)])}; write 1 or 0.") from None
        if 0 < score < 1 and _SCORES not in table.problems:
            table.problems.append(_SCORES)
        return score >= 0.5

    def rows() -> Iterator[Record]:
        for number, cells in content.items:
            given = {
                key: cell for key, cell in cells.items() if key.startswith(_PREFIX) and not is_blank(cell)
            }
            labels = [key.removeprefix(_PREFIX) for key, cell in given.items() if applies(key, cell, number)]
            yield number, cells | {"cats": labels if given else None}

    columns = list(dict.fromkeys([*others, "cats", *categories]))
    return replace(
        table, columns=columns, rows=rows(), layout="spaCy", answers=["cats"], bookkeeping=categories
    )
