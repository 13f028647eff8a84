"""Survey tools, whose header runs over two or three rows."""

import re
from dataclasses import replace
from itertools import chain, pairwise, zip_longest

from docstrata.corpus.tables.grid import GridRow, read_grid
from docstrata.corpus.tables.header import HEADER_SEARCH_ROWS, count_filled
from docstrata.corpus.tables.layouts.content import Content
from docstrata.corpus.tables.names import name_key
from docstrata.corpus.tables.records import Records

_IMPORT_ID = re.compile(r"""\{["']ImportId["']""")
_RESPONSE_FIELDS = {"startdate", "enddate", "responseid", "recordeddate"}
# fmt: off
_TOOL_FIELDS = {
    *_RESPONSE_FIELDS, "status", "ipaddress", "progress", "duration(inseconds)", "finished", "responseset",
    "userlanguage", "recipientlastname", "recipientfirstname", "recipientemail", "externalreference",
    "distributionchannel", "locationlatitude", "locationlongitude", "locationaccuracy",
    "externaldatareference", "name", "respondentid", "collectorid", "emailaddress", "firstname", "lastname",
    "customdata1",
}
# fmt: on
_WHOLE_ANSWER = ("response", "openendedresponse")


def read(content: Content[GridRow]) -> Records | None:
    """Read a survey's export, and skip its extra header rows."""
    return _read_qualtrics(content) or _read_survey_monkey(content) or _read_questions(content)


def _read_qualtrics(content: Content[GridRow]) -> Records | None:
    """The header has the names, then the questions, and then in CSV files a row of import ids."""
    top = _filled_rows(content)[:HEADER_SEARCH_ROWS]
    for end, (_, cells) in enumerate(top[1:], 2):
        if any(map(_IMPORT_ID.match, cells)):
            header = top[max(0, end - 3) : end]
            return _table(content, _qualtrics_names(header), header, "Qualtrics")
    for header in map(list, pairwise(top[:3])):
        names = list(map(name_key, _qualtrics_names(header)))
        questions = list(map(name_key, header[1][1]))
        shared = {name for name, question in zip(names, questions, strict=False) if name == question}
        if shared & _RESPONSE_FIELDS and names != questions:
            return _table(content, _qualtrics_names(header), header, "Qualtrics")
    return None


def _qualtrics_names(header: list[GridRow]) -> list[str]:
    """The older format calls its own columns V1, V2 and so on, and names them in the row below."""
    return [
        below if re.fullmatch(r"V\d+", name) and name_key(below) in _TOOL_FIELDS else name
        for name, below in zip_longest(header[0][1], header[1][1], fillvalue="")
    ]


def _read_survey_monkey(content: Content[GridRow]) -> Records | None:
    """Each question stands over its first column, and the row below has its options or the word Response."""
    top = _filled_rows(content)[:2]
    if len(top) < 2 or count_filled(top[0][1]) < 2:
        return None
    (_, questions), (_, options) = top
    below = list(map(name_key, options))
    has_ids = (
        name_key(questions[0]) == "respondentid"
        and not below[0]
        and "collectorid" in map(name_key, questions)
    )
    if not (has_ids or "openendedresponse" in below):
        return None
    names = [
        question if name_key(option) in ("", *_WHOLE_ANSWER) else option
        for question, option in zip_longest(questions, options, fillvalue="")
    ]
    return _table(content, names, top, "SurveyMonkey")


def _read_questions(content: Content[GridRow]) -> Records | None:
    """Any other export may have the wording of its questions under their short names."""
    rows = _filled_rows(content)
    if len(rows) < 4:
        return None
    in_names, in_wording, *in_answers = (_question_columns(cells) for _, cells in rows)
    if in_names or len(in_wording) < 2:
        return None
    # The documents themselves may be questions.
    asks_only_there = in_wording.difference(*in_answers)
    if not asks_only_there or sum(map(bool, in_answers)) > len(rows) / 4:
        return None
    return _table(content, rows[0][1], rows[:2], "survey")


def _question_columns(cells: list[str]) -> set[int]:
    return {position for position, cell in enumerate(cells) if cell.endswith("?") and " " in cell}


def _filled_rows(content: Content[GridRow]) -> list[GridRow]:
    return [row for row in content.sample if count_filled(row[1])]


def _table(content: Content[GridRow], names: list[str], header: list[GridRow], layout: str) -> Records:
    above = [row for row in content.sample if row[0] < header[0][0]]
    body = (row for row in content.items if row[0] > header[-1][0])
    grid = chain(above, [(header[0][0], names)], body)
    records = read_grid(grid, content.name, content.table.unit, names)
    records.skipped["being extra header rows"] += len(header) - 1
    bookkeeping = [column for column in records.columns if name_key(column) in _TOOL_FIELDS]
    return replace(records, layout=layout, bookkeeping=bookkeeping)
