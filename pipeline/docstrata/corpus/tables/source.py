"""A user's file as a stream of document tables."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from docstrata.corpus.tables import limits
from docstrata.corpus.tables.columns import choose_columns
from docstrata.corpus.tables.decoding import without_surrogates
from docstrata.corpus.tables.formats import open_records
from docstrata.corpus.tables.label_cells import label_reader
from docstrata.corpus.tables.names import PARTS, name_key
from docstrata.corpus.tables.options import LabelUse, TableOptions
from docstrata.corpus.tables.records import Records, Skip, as_text, listing, peek, record_size, take
from docstrata.corpus.tables.streams import STANDARD_INPUT
from docstrata.system.errors import UserError
from docstrata.system.schemas import DOCUMENTS


class DocumentSource:
    """The documents of an open file. `schema` is that of every batch.

    `problems`, `skipped` and `last_row` are complete once the batches have been read.
    """

    def __init__(self, records: Records, name: str, options: TableOptions, labels: LabelUse) -> None:
        sample, self._rows = peek(records.rows, record_size)
        self._columns = choose_columns(records, sample, name, options, labels)
        self.name, self._unit = name, records.unit
        self._started = False
        self.text_columns: tuple[str, ...] = self._columns.text
        self.label_column: str | None = self._columns.label
        self.tag_columns: tuple[str, ...] = self._columns.tags
        self.layout: str | None = records.layout
        self.problems: list[str] = records.problems
        self.problems += self._columns.doubts
        self.skipped: Counter[str] = records.skipped
        # A document that is skipped for its annotations keeps its number, so rows match those predicted.
        self.last_row = 0
        class_names = records.class_names.get(self.label_column or "", [])
        self.label_numbers: dict[str, str] = {label: str(number) for number, label in enumerate(class_names)}
        self._read_label = label_reader(self.label_column, self.tag_columns, sample)
        self._marks_missing = records.marks_missing
        self._doubts_one_label = self._columns.label_is_guess and labels == "required"
        fields = [("row", pa.int64()), *map(DOCUMENTS.field, ["id", "text", "label", "group", "part"])]
        if self._columns.keep:
            fields.append(("kept", pa.struct([(wanted, pa.string()) for wanted in self._columns.keep])))
        self.schema = pa.schema(fields)

    def batches(self) -> Iterator[pa.Table]:
        """Every row in order, about a thousand at a time. To read them again, open the file again."""
        if self._started:
            raise RuntimeError("A source's batches can be read only once.")
        self._started = True
        first_labels: Counter[str] = Counter()  # two are enough to show that the labels vary
        n_na = 0
        while records := take(self._rows, record_size):
            documents = []
            for number, cells in records:
                self.last_row += 1
                place = f"{self.name}, {self._unit} {number}"
                label = self._read_label(cells, place)
                if isinstance(label, Skip):
                    self.skipped[label.reason] += 1
                    continue
                documents.append(self._document(self.last_row, cells, place) | {"label": _as_text(label)})
                n_na += label == "NA"
                if label and len(first_labels) < 2:
                    first_labels[label] += 1
            if documents:
                yield pa.Table.from_pylist(documents, self.schema)
        if n_na and not self._marks_missing:
            self.problems.append(
                f"The label 'NA' is read as a class, in {n_na:,} of the rows, but R writes it for a missing "
                "value; if it means that, empty those cells."
            )
        if self._doubts_one_label and self.label_column and len(first_labels) == 1 < first_labels.total():
            self.problems.append(
                f"The column {self.label_column!r} is taken as the labels, but it holds only "
                f"{listing(first_labels)}; if they are elsewhere, name their column with --label."
            )

    def _document(self, row: int, cells: dict[str, Any], place: str) -> dict[str, Any]:
        columns = self._columns

        def value(column: str | None) -> str | None:
            cell = _unwrapped(cells.get(column)) if column is not None else None
            if isinstance(cell, list) and len(cell) < 2:
                cell = cell[0] if cell else None
            if cell is not None and not isinstance(cell, str):
                raise UserError(
                    f"{place}: {column!r} holds a {type(cell).__name__} where one plain value belongs; "
                    "convert the column, or name another."
                )
            return _as_text(cell)

        def filled(column: str | None) -> str | None:
            cell = value(column)
            return cell if cell and not cell.isspace() else None

        text = "\n\n".join(filter(None, map(value, columns.text)))
        limits.require_within(
            len(text), limits.DOCUMENT_CHARACTERS, "characters", f"{place}: the text", "split it"
        )
        part, group = filled(columns.split), filled(columns.group)
        if part and name_key(part) not in PARTS:
            raise UserError(
                f"{place}: {listing([part])} in the column {columns.split!r} is no split; "
                "write train, validation or test."
            )
        return {
            "row": row,
            "id": (filled(columns.id) or str(row)).strip(),
            "text": text,
            "group": group and group.strip(),
            "part": part and PARTS[name_key(part)],
            "kept": {wanted: _as_text(cells.get(column)) for wanted, column in columns.keep.items()},
        }


def _unwrapped(cell: Any) -> Any:
    return cell.cell if isinstance(cell, Skip) else cell


def _as_text(cell: Any) -> str | None:
    return None if (cell := _unwrapped(cell)) is None else without_surrogates(as_text(cell))


@contextmanager
def open_documents(path: Path, options: TableOptions, labels: LabelUse) -> Iterator[DocumentSource]:
    """Open a table, a folder, a text file or "-" (standard input), and choose its columns."""
    name = "standard input" if path == STANDARD_INPUT else str(path)
    with open_records(path, name, options, needs_labels=labels == "required") as records:
        yield DocumentSource(records, name, options, labels)
