"""The interface of a layout: given a file's content, the ordinary table, or None if the file is not its own.

A layout decides from the sample, and leaves the stream untouched unless it gives a table.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Generic

from docstrata.corpus.tables.options import TableOptions
from docstrata.corpus.tables.records import Item, Records


@dataclass(frozen=True)
class Content(Generic[Item]):
    """A file that is offered to a layout: as lines, as rows of cells, or as records."""

    name: str
    sample: list[Item]
    items: Iterator[Item]  # from the start, so the sample's items too
    options: TableOptions = field(default_factory=TableOptions)
    # What is known of the table so far. A layout's result is a changed copy of it.
    table: Records = field(default_factory=lambda: Records([], iter([]), "line"))


Layout = Callable[[Content[Item]], Records | None]
