"""The rows that a cell trains on and is scored on, which are the same for every system."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any, NamedTuple

from docstrata.system.errors import UserError
from docstrata.system.schemas import TEST, TRAIN
from studies.suite.declaration import Cell


class Document(NamedTuple):
    """A document is a row of a corpus, in its training or its test part."""

    text: str
    label: Any  # a string, a list of them, or a float
    split: str


def draw(documents: list[Document], cell: Cell) -> tuple[list[Document], list[Document]]:
    """Return the training and test rows. A small draw is the start of a larger one with the same number."""
    test = [document for document in documents if document.split == TEST]
    candidates = [document for document in documents if document.split == TRAIN]
    seen = {_words(document) for document in test}
    train = []
    for document in _shuffled(candidates, str(cell.draw)):
        words = _words(document)
        if words not in seen:
            seen.add(words)
            train.append(document)
    if cell.rows != "all":
        if len(train) < cell.rows:
            raise UserError(f"{cell.corpus} has only {len(train):,} training rows; declare a smaller size")
        train = train[: cell.rows]
    return train, _shuffled(test, TEST)[: cell.test_sample]


def with_split(labelled: Iterable[tuple[str, Any]], n_test: int) -> list[Document]:
    """Choose the test rows of a corpus that its publisher did not split."""
    documents = _shuffled((Document(text, label, TRAIN) for text, label in labelled), "split")
    return [document._replace(split=TEST) for document in documents[:n_test]] + documents[n_test:]


def fingerprint(documents: list[Document]) -> str:
    """Hash the rows, so that two results can be seen to have had the same ones."""
    return hashlib.sha256(json.dumps(documents).encode()).hexdigest()[:16]


def _shuffled(documents: Iterable[Document], seed: str) -> list[Document]:
    """Sort by a hash, so that neither the order of a copy's rows nor a library's version changes a draw."""

    def sort_key(document: Document) -> tuple[bytes, Document]:
        return hashlib.sha256(f"{seed} {_words(document)}".encode()).digest(), document

    return sorted(documents, key=sort_key)


def _words(document: Document) -> str:
    """Copies of a corpus differ in their white space."""
    return " ".join(document.text.split())
