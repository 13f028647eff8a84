"""fastText: a document a line, with each label as a word that starts with `__label__`."""

import re
from collections.abc import Iterator

from docstrata.corpus.tables.delimited import SEPARATORS
from docstrata.corpus.tables.layouts.content import Content
from docstrata.corpus.tables.names import HEADER_NAMES, name_key
from docstrata.corpus.tables.records import Record, Records
from docstrata.corpus.tables.streams import numbered_lines

# Many files put a comma after a label, with or without a space between.
_LABEL = re.compile(r"(?<![^\s,;])__label__(\S+?)(?:[,;]+(?=__label__)|[,;]*(?!\S))(?:\s+,(?!\S))?\s*")
_LABELS = r'__label__[^\s,;|"]+(?:[,;]__label__[^\s,;|"]+)*[,;]?'
_AT_AN_END = re.compile(rf"^\s*{_LABELS}\s|\s{_LABELS}\s*$")
# A spreadsheet saves a line that has a comma or a quote inside quotes.
_QUOTED_LINE = re.compile(r'"(__label__(?:[^"]++|"")*+)"\s*')


def read(content: Content[str]) -> Records | None:
    """Split each line into its text and its labels, if the lines start or end with fastText's labels."""
    lines = [_unquoted(line) for line in content.sample if line.strip()]
    n_labelled = sum("__label__" in line and bool(_AT_AN_END.search(line)) for line in lines)
    if not n_labelled:
        return None
    if "__label__" not in lines[0]:
        has_header = any(name_key(cell) in HEADER_NAMES for cell in re.split(f"[{SEPARATORS}]", lines[0]))
        if has_header or 2 * n_labelled < len(lines):
            return None

    def rows() -> Iterator[Record]:
        for number, line in numbered_lines(content.items, content.name):
            if line.strip() or content.options.lines:
                line = _unquoted(line)
                text = _LABEL.sub("", line).strip()
                yield number, {"text": text, "label": _LABEL.findall(line) or None}

    return Records(["text", "label"], rows(), "line", has_header=False, layout="fastText")


def _unquoted(line: str) -> str:
    quoted = _QUOTED_LINE.fullmatch(line)
    return quoted[1].replace('""', '"') if quoted else line
