"""RIS, from reference managers: a tag a line, and a record from TY to ER."""

import re
from collections.abc import Iterator

from docstrata.corpus.tables.layouts.content import Content
from docstrata.corpus.tables.records import Record, Records, columns_of, peek, record_size
from docstrata.corpus.tables.streams import numbered_lines
from docstrata.system.errors import UserError

_FIELD = re.compile(r"([A-Z][A-Z0-9]) {1,2}-(?: (.*))?")
_NAMES = {
    "TY": "type",
    "TI": "title",
    "T1": "title",
    "AB": "abstract",
    "N2": "abstract",
    "KW": "keywords",
    "LB": "label",
    "N1": "notes",
    "ID": "id",
}
_MOST_LINES_ABOVE = 5  # some databases name themselves first
# ASReview writes its decision as a note, beside any others. Zotero wraps a note in HTML.
_DECISION = re.compile(r"ASReview_(?:relevant|irrelevant|not_seen)")


def read(content: Content[str]) -> Records | None:
    """Make a document of each record's title and abstract, if the lines are RIS."""
    fields = [_FIELD.fullmatch(line.strip()) for line in content.sample if line.strip()]
    tags = [field and field[1] for field in fields]
    if "TY" not in tags[: _MOST_LINES_ABOVE + 1] or sum(map(bool, tags)) < 3:
        return None
    sample, rows = peek(_records(content), record_size)
    columns = columns_of(sample)
    bookkeeping = [column for column in columns if column not in ("text", "label")]
    answers = []
    if any(_DECISION.search(str(cells.get("notes"))) for _, cells in sample):
        rows = map(_with_decision, rows)
        bookkeeping.remove("notes")
        answers.append("notes")
    return Records(
        columns, rows, "line", has_header=False, layout="RIS", answers=answers, bookkeeping=bookkeeping
    )


def _with_decision(record: Record) -> Record:
    number, cells = record
    decisions = _DECISION.findall(str(cells.get("notes")))
    return number, cells | {"notes": decisions[-1] if decisions else None}


def _records(content: Content[str]) -> Iterator[Record]:
    start = 0
    fields: dict[str, list[str]] = {}  # of the open record
    values: list[str] = []  # of its latest tag
    for number, line in numbered_lines(content.items, content.name):
        field = _FIELD.fullmatch(line.strip())
        if field is None:
            if fields:  # a long value runs on
                values[-1] = f"{values[-1]} {line.strip()}".strip()
            continue
        tag, value = field.groups("")
        if tag in ("TY", "ER") and fields:
            yield start, _cells(fields)
            fields = {}
        if tag == "ER":
            continue
        if tag == "TY":
            start = number
        elif not fields:
            raise UserError(f"{content.name}, line {number} is outside any RIS record; start each with TY.")
        values = fields.setdefault(_NAMES.get(tag, tag), [])
        values.append(value.strip())
    if fields:
        yield start, _cells(fields)


def _cells(fields: dict[str, list[str]]) -> dict[str, str | list[str]]:
    prose = {key: "\n\n".join(dict.fromkeys(fields.get(key, []))) for key in ("title", "abstract")}
    cells: dict[str, str | list[str]] = {"text": "\n\n".join(filter(None, prose.values())), **prose}
    for key, values in fields.items():
        if key not in prose:
            cells[key] = values[0] if len(values) == 1 else values
    return cells
