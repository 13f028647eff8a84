"""Hugging Face's Parquet: classes are numbers, named in the file's metadata, and -1 is no label."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from docstrata.corpus.tables.layouts.content import Content
from docstrata.corpus.tables.records import Record, Records
from docstrata.system.errors import UserError


def read(content: Content[Record]) -> Records | None:
    """Replace the numbers of classes with their names, if the file's metadata has any."""
    table = content.table
    try:
        features = json.loads(table.metadata[b"huggingface"])["info"]["features"].items()
    except (KeyError, ValueError, TypeError, AttributeError):
        return None
    classes = {}
    for column, feature in features:
        names = _names(feature)
        if names and column in table.columns:
            classes[column] = names
    if not classes:
        return None

    def named(cell: Any, column: str, number: int) -> Any:
        if isinstance(cell, list):
            return [named(item, column, number) for item in cell]
        if str(cell) == "-1":
            return None
        if not str(cell).isdecimal():  # the column was converted, and the metadata left behind
            return cell
        if int(cell) >= len(classes[column]):
            raise UserError(
                f"{content.name}, row {number}: {column!r} holds {cell}, but the file names only "
                f"{len(classes[column])} classes; correct the row, or export the file again."
            )
        return classes[column][int(cell)]

    def rows() -> Iterator[Record]:
        for number, cells in content.items:
            yield number, cells | {column: named(cells[column], column, number) for column in classes}

    return replace(table, rows=rows(), layout="Hugging Face", class_names=classes)


def _names(feature: Any) -> list[str]:
    """Return the names of a ClassLabel, or of a sequence of them, which is written in two ways."""
    if isinstance(feature, list) and feature:
        return _names(feature[0])
    if not isinstance(feature, dict):
        return []
    if feature.get("_type") == "ClassLabel":
        return list(map(str, feature.get("names") or []))
    return _names(feature.get("feature"))
