"""RIS, from reference managers: a tag a line, and a record from TY to ER."""

import re
from collections.abc import Iterator

from docstrata.corpus.tables.layouts.content import Content
from docstrata.corpus.tables.records import Record, Records, peek, record_size
from docstrata.corpus.tables.streams import numbered_lines
from docstrata.system.errors import UserError

_FIELD = re.compile(r"([A-Z][A-Z0-9]) {1,2}-(?: (.*))?")
_NAMES = {"TY": "type", "TI": "title", "T1": "title", "AB": "abstract", "N2": "abstract"} | {
    "KW": "keywords",
    "LB": "label",
    "N1": "notes",
    "ID": "id",
}
_MOST_LINES_ABOVE = 5  # some databases name themselves first
# ASReview writes its decision as a note, beside any others. Zotero wraps a note in HTML.
_DECISION = re.compile(r"ASReview_(?:relevant|irrelevant|not_seen)")


def read(content: Content[str]) -> Records | None:
    fields = [_FIELD.fullmatch(line.strip()) for line in content.sample if line.strip()]
    tags = [field and field[1] for field in fields]
    if "TY" not in tags[: _MOST_LINES_ABOVE + 1] or sum(map(bool, tags)) < 3:
        return None
    sample, rows = peek(_records(content), record_size)
    columns = list(dict.fromkeys(key for _, cells in sample for key in cells))
    own = [column for column in columns if column not in ("text", "label")]
    answers = []
    if any(_DECISION.search(str(cells.get("notes"))) for _, cells in sample):
        rows = map(_with_decision, rows)
        own.remove("notes")
        answers.append("notes")
    return Records(columns, rows, "line", has_header=False, layout="RIS", answers=answers, bookkeeping=own)


def _with_decision(record: Record) -> Record:
    number, cells = record
    decisions = _DECISION.findall(str(cells.get("notes")))
    return number, cells | {"notes": decisions[-1] if decisions else None}


def _records(content: Content[str]) -> Iterator[Record]:
    start, fields, values = 0, dict[str, list[str]](), [""]
    for number, line in numbered_lines(content.items, content.name):
        field = _FIELD.fullmatch(line.strip())
        if not field:
            values[-1] = f"{values[-1]} {line.strip()}".strip() if fields else ""  # a long value runs on
            continue
        if field[1] in ("TY", "ER") and fields:
            yield start, _cells(fields)
            fields = {}
        if field[1] == "TY":
            start = number
        elif field[1] == "ER":
            values = [""]
            continue
        elif not fields:
            raise UserError(f"{content.name}, line {number} is outside any RIS record; start each with TY.")
        values = fields.setdefault(_NAMES.get(field[1], field[1]), [])
        values.append((field[2] or "").strip())
    if fields:
        yield start, _cells(fields)


def _cells(fields: dict[str, list[str]]) -> dict[str, str | list[str]]:
    prose = {key: "\n\n".join(dict.fromkeys(fields.get(key, []))) for key in ("title", "abstract")}
    others = {
        key: values[0] if len(values) == 1 else values for key, values in fields.items() if key not in prose
    }
    return {"text": "\n\n".join(filter(None, prose.values())), **prose, **others}
