"""The rows that a cell trains on and is scored on, which are the same for every system."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any, NamedTuple

from docstrata.system.errors import UserError
from docstrata.system.schemas import TEST, TRAIN
from studies.suite.declaration import Cell


class Document(NamedTuple):
    text: str
    label: Any  # a string, a list of them, or a float
    split: str


def draw(documents: list[Document], cell: Cell) -> tuple[list[Document], list[Document]]:
    """Training and test rows. A small draw is the start of a larger one with the same number."""
    test = [document for document in documents if document.split == TEST]
    seen, train = {_words(document) for document in test}, []
    for document in _shuffled((each for each in documents if each.split == TRAIN), str(cell.draw)):
        if (words := _words(document)) not in seen:
            seen.add(words)
            train.append(document)
    if cell.rows != "all":
        if len(train) < cell.rows:
            raise UserError(f"{cell.corpus} has only {len(train):,} training rows; declare a smaller size")
        train = train[: cell.rows]
    return train, _shuffled(test, TEST)[: cell.test_sample]


def with_split(labelled: Iterable[tuple[str, Any]], n_test: int) -> list[Document]:
    """For a corpus that its publisher did not split."""
    documents = _shuffled((Document(text, label, TRAIN) for text, label in labelled), "split")
    return [each._replace(split=TEST) for each in documents[:n_test]] + documents[n_test:]


def fingerprint(documents: list[Document]) -> str:
    """Two results with the same fingerprint saw the same rows."""
    return hashlib.sha256(json.dumps(documents).encode()).hexdigest()[:16]


def _shuffled(documents: Iterable[Document], seed: str) -> list[Document]:
    """By a hash, so that neither the order of a copy's rows nor a library's version changes a draw."""

    def place(document: Document) -> tuple[bytes, Document]:
        return hashlib.sha256(f"{seed} {_words(document)}".encode()).digest(), document

    return sorted(documents, key=place)


def _words(document: Document) -> str:
    """Copies of a corpus differ in their white space."""
    return " ".join(document.text.split())
