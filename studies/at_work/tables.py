"""Tables as they really are, made from a corpus's rows. Each comes with new rows of the same kind."""

import random
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from studies.suite.draws import Document

ROWS = 1000
CHARACTERS = 600  # that are kept of each text, so that hundreds of models are affordable
COPIES = 5  # of each text, in a table of copies
ROWS_OF_AUTHOR = 5
HABITUAL_AUTHORS = 0.2  # the share who give one label to all that they write
TOP = 50


class Row(NamedTuple):
    """It is a row of a user's table."""

    text: str
    label: Any
    author: str = ""


Rows = list[Row]
Suggestions = dict[int, Any]  # what `review` suggests for each row that it lists, in its order


def plain(documents: list[Document]) -> Rows:
    """Return the rows as the corpus has them, cut to the length of a ticket."""
    return [Row(document.text[:CHARACTERS], document.label) for document in documents]


def exact_copies(rows: Rows) -> Rows:
    """Repeat some of the rows, so that the table keeps its size."""
    return rows[: len(rows) // COPIES] * COPIES


def with_tickets(rows: Rows, seed: int) -> Rows:
    """Put another ticket number before each text."""
    numbers = random.Random(seed).sample(range(10_000, 100_000), len(rows))
    return [
        row._replace(text=f"Ticket {number}: {row.text}") for row, number in zip(rows, numbers, strict=True)
    ]


def with_authors(rows: Rows, seed: int) -> Rows:
    """Sign every few rows with a made-up name. Some authors label all their rows as their first."""
    generator = random.Random(seed)
    signed = []
    for start in range(0, len(rows), ROWS_OF_AUTHOR):
        name = " ".join("".join(generator.choices("bdklmnrstaeiou", k=7)).title() for _ in range(2))
        is_habitual = generator.random() < HABITUAL_AUTHORS
        for row in rows[start : start + ROWS_OF_AUTHOR]:
            label = rows[start].label if is_habitual else row.label
            signed.append(Row(f"{name} writes:\n{row.text}\n{name}", label, name))
    return signed


def tables(
    rows: Rows, new: Rows, review: Callable[[Rows], Suggestions], seed: int
) -> Iterator[tuple[str, Rows, Rows]]:
    """Yield each kind of table, with the new rows that judge its model."""
    yield "clean", rows, new
    yield "exact copies", exact_copies(rows), new
    yield "templates", with_tickets(exact_copies(rows), seed), with_tickets(new, seed + 1)
    yield "repeated authors", with_authors(rows, 2 * seed), with_authors(new, 2 * seed + 1)

    suggestions = review(rows)
    for extent, limit in ((f"top {TOP}", TOP), ("all", None)):
        listed = dict(list(suggestions.items())[:limit])
        kept = [row for index, row in enumerate(rows) if index not in listed]
        relabelled = [row._replace(label=listed.get(index, row.label)) for index, row in enumerate(rows)]
        yield f"{extent} deleted", kept, new
        yield f"{extent} relabelled", relabelled, new
