"""Spark's CSV: inside quotes, a backslash escapes a quote or another backslash."""

from dataclasses import replace

from docstrata.corpus.tables.delimited import SEPARATORS, read_delimited
from docstrata.corpus.tables.layouts.content import Content
from docstrata.corpus.tables.quoting import BACKSLASHES, DOUBLED, Quoting, standard_lines, written_rows
from docstrata.corpus.tables.records import Records


def read(content: Content[str]) -> Records | None:
    """Read the lines as Spark's, if backslashes explain their quotes better than ordinary CSV does."""
    if not any('\\"' in line for line in content.sample):
        return None

    def width(separator: str, quoting: Quoting) -> int:
        """Return the number of cells that every row has, or 0 if the rows differ."""
        widths = set(map(len, written_rows(content.sample, separator, quoting)))
        return widths.pop() if len(widths) == 1 else 0

    separator = max(SEPARATORS, key=lambda separator: width(separator, BACKSLASHES))
    if width(separator, BACKSLASHES) <= max(width(other, DOUBLED) for other in SEPARATORS):
        return None
    lines = standard_lines(content.items, separator, BACKSLASHES)
    return replace(read_delimited(lines, content.name, content.options.named_columns), layout="Spark")
