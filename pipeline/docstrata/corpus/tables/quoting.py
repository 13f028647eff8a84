"""The ways to write a quote inside a quoted cell, and their translation to the one that CSV has."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from docstrata.corpus.tables.records import SAMPLE_CHARACTERS, SAMPLE_ROWS

_NOTHING = "(?!)"  # a pattern that never matches


@dataclass(frozen=True)
class Quoting:
    inside: str  # the pattern of what stands between a cell's quotes
    escape: str  # the pattern of a backslash and the character that it escapes


DOUBLED = Quoting(r'(?:[^"]++|"")*+', _NOTHING)
BACKSLASHES = Quoting(r'(?:[^"\\]++|\\["\\]?|"")*+', r'\\["\\]')
ESCAPED_QUOTES = Quoting(r'(?:[^"\\]++|\\"?|"")*+', r'\\"')  # a backslash itself is not escaped


def standard_lines(
    lines: Iterable[str], separator: str, quoting: Quoting, missing: str = ""
) -> Iterator[str]:
    """The same lines with quotes doubled, and with each unquoted `missing` cell made empty."""
    edge = re.escape(separator)
    cell = re.compile(rf'(?:^|(?<={edge}))( ?)(?:"({quoting.inside})("?)|{missing or _NOTHING}(?={edge}|$))')
    escape = re.compile(quoting.escape)
    is_open = False

    def translate(found: re.Match[str]) -> str:
        nonlocal is_open
        space, inside, close = found.groups()
        if inside is None:
            return '""'
        is_open = not close
        return space + '"' + escape.sub(lambda pair: '""' if pair[0] == '\\"' else "\\", inside) + close

    for line in lines:
        if not (is_open or line.count('"') % 2 or "\\" in line or (missing and missing in line)):
            yield line  # most lines, and many times faster
            continue
        reopen = '"' * is_open
        yield cell.sub(translate, reopen + line)[len(reopen) :]


def written_rows(sample: Sequence[str], separator: str, quoting: Quoting, bare: str = "") -> list[list[str]]:
    """The sample's cells with their quotes on. No rows, unless each cell is so quoted or matches `bare`."""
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
    if position < len(text) and not (is_cut and re.fullmatch(f'"{quoting.inside}', text[position:])):
        return []
    return [cells for cells in rows[:-1] if any(cells)]
