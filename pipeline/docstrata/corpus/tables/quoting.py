"""The ways to write a quote inside a quoted cell, and their translation to the one that CSV has."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from docstrata.corpus.tables.records import SAMPLE_CHARACTERS, SAMPLE_ROWS

_NOTHING = "(?!)"  # a pattern that never matches


@dataclass(frozen=True)
class Quoting:
    """One convention for the content of a quoted cell, as two patterns."""

    inside: str  # what stands between a cell's quotes
    escape: str  # a backslash and the character that it escapes


DOUBLED = Quoting(r'(?:[^"]++|"")*+', _NOTHING)
BACKSLASHES = Quoting(r'(?:[^"\\]++|\\["\\]?|"")*+', r'\\["\\]')
ESCAPED_QUOTES = Quoting(r'(?:[^"\\]++|\\"?|"")*+', r'\\"')  # a backslash itself is not escaped


def standard_lines(
    lines: Iterable[str], separator: str, quoting: Quoting, missing: str = ""
) -> Iterator[str]:
    """Yield the same lines with quotes doubled, and with each unquoted `missing` cell made empty."""
    edge = re.escape(separator)
    cell = re.compile(rf'(?:^|(?<={edge}))( ?)(?:"({quoting.inside})("?)|{missing or _NOTHING}(?={edge}|$))')
    escape = re.compile(quoting.escape)
    is_open = False  # whether the last line ended inside a quoted cell

    def translate(found: re.Match[str]) -> str:
        nonlocal is_open
        space, inside, closing = found.groups()
        if inside is None:
            return '""'
        is_open = not closing
        return f'{space}"{escape.sub(_unescape, inside)}{closing}'

    for line in lines:
        if is_open:
            # A quote is lent to the line, so that it starts as a quoted cell does.
            yield cell.sub(translate, '"' + line)[1:]
        elif line.count('"') % 2 or "\\" in line or (missing and missing in line):
            yield cell.sub(translate, line)
        else:
            yield line  # most lines, and many times faster


def written_rows(sample: Sequence[str], separator: str, quoting: Quoting, bare: str = "") -> list[list[str]]:
    """Return the sample's cells with their quotes on, or no rows if a cell is not so quoted or `bare`.

    `bare` is the pattern of an unquoted cell. By default, any will do.
    """
    edge = re.escape(separator)
    bare = bare or rf'(?!")[^{edge}\n]*+'
    cell = re.compile(rf'("{quoting.inside}"|{bare}|)({edge}|\n)')
    text = "".join(sample)
    is_cut = len(sample) >= SAMPLE_ROWS or len(text) >= SAMPLE_CHARACTERS
    text = text.removesuffix("\n") + "\n"
    rows: list[list[str]] = [[]]
    position = 0
    while found := cell.match(text, position):
        rows[-1].append(found[1])
        position = found.end()
        if found[2] == "\n":
            rows.append([])
    rest = text[position:]
    ends_inside_a_cell = is_cut and re.fullmatch(f'"{quoting.inside}', rest)
    if rest and not ends_inside_a_cell:
        return []
    return [cells for cells in rows[:-1] if any(cells)]


def _unescape(pair: re.Match[str]) -> str:
    return '""' if pair[0] == '\\"' else "\\"
