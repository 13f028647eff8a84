"""The suite's rows, as these measurements draw them."""

from functools import cache

from studies.suite.corpora import read_corpus
from studies.suite.declaration import Cell
from studies.suite.draws import Document, draw

TEST_ROWS = 1000


@cache
def drawn(corpus: str, number: int = 0) -> tuple[list[Document], list[Document]]:
    """All the training rows, shuffled as in that draw of the suite, and its test rows."""
    return draw(read_corpus(corpus), Cell(corpus, "all", "", number, {}, TEST_ROWS, None))


def texts(documents: list[Document]) -> list[str]:
    return [each.text for each in documents]


def labels(documents: list[Document]) -> list:
    return [each.label for each in documents]
