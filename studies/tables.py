"""The cells' results as Markdown.

A `table` block has a row for each cell, a `grid` a row for each model and a column for each data set, and
`pairs` the paired tests of the cells that were run. A data set on which none was run is left out.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from docstrata.system.errors import UserError
from docstrata.targets.evaluation.significance import Comparison, Correctness, paired_test
from studies.declaration import Cell

NOT_RUN = "not run"
_BLOCK = re.compile(r"(<!-- (table|grid|pairs): ([\w-]+) -->)(.*?)(<!-- end -->|\Z)", re.DOTALL)
_OPENING = re.compile(r"<!-- (table|grid|pairs):")
_PAIRED = ("Data", "Model", "Against NB-SVM", "Compared with", "Difference")

Results = Mapping[str, Mapping[str, Any] | None]  # by STUDY/CELL


def fill(page: str, cells: Mapping[str, Cell], results: Results) -> str:
    """Replace what is between each `<!-- table: NAME -->`, `grid` or `pairs`, and the next `<!-- end -->`."""

    def block(match: re.Match[str]) -> str:
        opening, kind, name, old, closing = match.groups()
        if not closing or _OPENING.search(old):
            raise UserError(f"{opening} is never closed; put <!-- end --> after it")
        if not (members := [cell for cell in cells.values() if name in cell.tables]):
            raise UserError(f"no cell belongs to {opening}; correct the name, or give a cell `table: {name}`")
        measured = {cell.dataset for cell in members if results[cell.name]}
        members = [cell for cell in members if cell.dataset in measured]
        if kind == "pairs":
            ran = {cell.name: cell for cell in members if results[cell.name] and not cell.validation}
            paired = [_row(cell, cells, results) for cell in ran.values() if cell.against in (None, *ran)]
            rows = [{name: row[name] for name in _PAIRED} for row in paired]
        elif kind == "grid":
            rows = _grid(members, results)
        else:
            rows = [_row(cell, cells, results) for cell in members]
        return f"{opening}\n\n{markdown(rows) if rows else NOT_RUN}\n\n{closing}"

    return _BLOCK.sub(block, page)


def _row(cell: Cell, cells: Mapping[str, Cell], results: Results) -> dict[str, str]:
    result = results[cell.name] or {}

    def shown(key: str, scale: int, digits: int) -> str:
        return f"{scale * result[key]:.{digits}f}" if key in result else ""

    baseline = result.get("against_nbsvm")
    return {
        "Data": cell.dataset,
        "Model": _title(cell),
        "Accuracy": "" if cell.validation else _accuracy(result),
        "Validation accuracy": _accuracy(result) if cell.validation else "",
        "Validation loss": shown("loss", 1, 3),
        "Published": "" if cell.published is None else str(cell.published),
        "NB-SVM": shown("nbsvm_accuracy", 100, 1),
        "Against NB-SVM": str(Comparison(**baseline)) if baseline else "",
        "Network alone": shown("network_accuracy", 100, 1),
        "Network's loss": shown("network_loss", 1, 3),
        "Network's weight": shown("network_weight", 1, 2),
        "Mean absolute error": shown("mean_absolute_error", 1, 3),
        "Compared with": _title(cells[cell.against])
        if cell.against and result and not cell.validation
        else "",
        "Difference": _difference(cell, result, results[cell.against]) if cell.against and result else "",
        "Runs": shown("runs", 1, 0) if result.get("runs", 1) > 1 else "",
    }


def _grid(members: Sequence[Cell], results: Results) -> list[dict[str, str]]:
    """As the papers lay it out: a row per model and a column per data set.

    A published figure is in [], and stands alone until the cell is run.
    """
    empty = dict.fromkeys((cell.dataset for cell in members), "")
    rows = {_title(cell): {"Model": _title(cell), **empty} for cell in members}
    for cell in members:
        measured = _accuracy(results[cell.name]) if results[cell.name] else ""
        published = "" if cell.published is None else f" [{cell.published}]"
        rows[_title(cell)][cell.dataset] = (measured + published).strip() or NOT_RUN
    return list(rows.values())


def _title(cell: Cell) -> str:
    return f"`{cell.model}`, {cell.variant}" if cell.variant else f"`{cell.model}`"


def _accuracy(result: Mapping[str, Any] | None) -> str:
    if not result:
        return NOT_RUN
    interval = (
        f" ({100 * result['ci_low']:.1f} to {100 * result['ci_high']:.1f})" if "ci_low" in result else ""
    )
    return f"{100 * result['accuracy']:.1f}{interval}"


def _difference(cell: Cell, result: Mapping[str, Any], other: Mapping[str, Any] | None) -> str:
    if not other:
        return NOT_RUN
    try:
        if result["part"] != other["part"]:
            raise UserError("only one of them is validation-only; name another cell")
        if cell.validation:
            return f"{100 * (result['accuracy'] - other['accuracy']):+.1f}"
        return str(paired_test(Correctness.unpack(result["correct"]), Correctness.unpack(other["correct"])))
    except UserError as error:
        raise UserError(f"{cell.name} against {cell.against}: {error}") from None


def markdown(rows: Sequence[Mapping[str, str]]) -> str:
    """A column that is empty throughout is left out."""
    columns = [name for name in rows[0] if any(row[name] for row in rows)]
    lines = [columns, *([row[name].replace("|", r"\|") for name in columns] for row in rows)]
    header, *body = (f"| {' | '.join(line)} |" for line in lines)
    return "\n".join([header, "|" + "---|" * len(columns), *body])
