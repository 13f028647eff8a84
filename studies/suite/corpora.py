"""The suite's corpora, from DOCSTRATA_DATA or from their sources. docs/datasets.md gives their terms."""

import os
from collections.abc import Callable
from pathlib import Path

from docstrata.system.errors import UserError
from docstrata.system.schemas import TEST
from docstrata.system.storage import read_table
from studies.suite import sources
from studies.suite.draws import Document, with_split

READERS: dict[str, Callable[[], list[Document]]] = {
    "newsgroups": sources.read_newsgroups,
    "ohsumed": sources.read_ohsumed,
    "issues": sources.read_issues,
    "movie_rationales": sources.read_movie_rationales,
    "imdb": sources.read_labelled_imdb,
    "reuters": sources.read_reuters,
    "readability": sources.read_readability,
    "gnad": sources.read_gnad,
}


def read_corpus(name: str) -> list[Document]:
    folder = os.environ.get("DOCSTRATA_DATA")
    if folder and (path := Path(folder) / "suite" / f"{name}.parquet").is_file():
        table = read_table(path)
        if name in sources.UNSPLIT and table.column_names == ["text", "label"]:
            return with_split(zip(*table.to_pydict().values(), strict=True), sources.COUNTS[name][TEST])
        if missing := [column for column in Document._fields if column not in table.column_names]:
            raise UserError(f"{path} has no column {missing[0]}; it needs text, label and split")
        return [Document(**row) for row in table.select(Document._fields).to_pylist()]
    if name not in READERS:
        raise UserError(f"{name} has no reader; put it in DOCSTRATA_DATA, as suite/{name}.parquet")
    return READERS[name]()
