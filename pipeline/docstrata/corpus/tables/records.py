"""What every format is read into, before any column has a role."""

import json
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, TypeVar

log = logging.getLogger(__name__)

SAMPLE_ROWS = 1_000
SAMPLE_CHARACTERS = 4_000_000

Item = TypeVar("Item")
# A line or row number as the user's editor shows it, and the cells by column. A cell is text or
# None, or else a value that has no plain text, such as a list.
Record = tuple[int, dict[str, Any]]


@dataclass(frozen=True)
class Skip:
    """A cell that has no usable answer. Its row is left out if the cell is read as the label."""

    reason: str  # follows "rows skipped for "
    cell: Any = None  # what it holds for any other purpose


@dataclass(frozen=True)
class Records:
    columns: list[str]
    rows: Iterator[Record]
    unit: str = "row"  # what a record's number counts
    id_column: str | None = None  # set where the format names its documents, as a folder does
    layout: str | None = None  # the tool that wrote the file
    answers: Sequence[str] = ()  # the columns that annotators filled: the labels are in one of them
    bookkeeping: Sequence[str] = ()  # the tool's own columns, which are used only when named
    marks_missing: bool = True  # whether the format can tell a missing value from the word NA
    metadata: dict[bytes, bytes] = field(default_factory=dict)
    class_names: dict[str, list[str]] = field(default_factory=dict)  # of columns that the file numbers
    # These two grow as the rows are read.
    problems: list[str] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)


def take(
    items: Iterator[Item],
    size: Callable[[Item], int],
    most: int = SAMPLE_ROWS,
    budget: int = SAMPLE_CHARACTERS,
) -> list[Item]:
    """The next `most` items, or fewer if their sizes reach the budget first."""
    taken, total = [], 0
    for item in items:
        taken.append(item)
        total += size(item)
        if len(taken) >= most or total >= budget:
            break
    return taken


def peek(items: Iterator[Item], size: Callable[[Item], int]) -> tuple[list[Item], Iterator[Item]]:
    """A sample from the start of a stream, and the whole stream."""
    sample = take(items, size)
    return sample, chain(sample, items)


def as_text(cell: Any) -> str:
    return cell if isinstance(cell, str) else json.dumps(cell, ensure_ascii=False, default=str)


def record_size(record: Record) -> int:
    return sum(len(str(cell)) for cell in record[1].values()) + len(record[1])


def is_full_sample(sample: Sequence[Record]) -> bool:
    return len(sample) >= SAMPLE_ROWS or sum(map(record_size, sample)) >= SAMPLE_CHARACTERS


def unique_names(names: Iterable[str]) -> list[str]:
    """Column names with blanks named by position and repeats numbered."""
    unique: dict[str, None] = {}
    for position, written in enumerate(names, 1):
        name = written.strip() or f"column_{position}"
        if name in unique:
            while name in unique:
                name += f"_{position}"
            log.warning("More than one column is named %r; column %d is called %r.", written, position, name)
        unique[name] = None
    return list(unique)


def listing(names: Iterable[str], most: int = 30) -> str:
    """Users' names or values, quoted and shortened to fit a one-line message."""
    quoted = [repr(name if len(name) <= 60 else name[:57] + "...") for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most:,} more" if len(quoted) > most else "")
