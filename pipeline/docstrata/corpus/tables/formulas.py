"""The apostrophe that keeps a spreadsheet from running a cell of a CSV file, and its removal."""

import re

# A cell that has apostrophes before such a start gets one more, so that the guard can be undone.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@＝＋－＠])")
_NUMBER = re.compile(r"'*[-+]?(?:\d+[.,]?\d*|\.\d+)(?:[eE][-+]?\d+)?")


def guard(cell: str) -> str:
    """Put an apostrophe before a cell that a spreadsheet would take for a formula."""
    if _needs_guard(cell):
        return "'" + cell
    return cell


def unguard(cell: str) -> str:
    """Return the cell as it was before `guard`."""
    if cell.startswith("'") and _needs_guard(cell):
        return cell[1:]
    return cell


def _needs_guard(cell: str) -> bool:
    return bool(_FORMULA.match(cell)) and not _NUMBER.fullmatch(cell)
