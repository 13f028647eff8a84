"""Write the cells' results as Markdown tables, between the comments that mark them in a page.

The comment `<!-- KIND: NAME -->` asks for the cells whose `table` is NAME, in one of four layouts:

- `table` has a row for each cell.
- `network` has the same rows, with only the network's own figures.
- `grid` has a row for each model and a column for each data set.
- `pairs` has the paired tests of the cells that were run.

A data set on which no cell was run is left out.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from docstrata.system.errors import UserError
from docstrata.targets.evaluation.significance import Comparison, Correctness, paired_test
from studies.declaration import Cell

NOT_RUN = "not run"
_KINDS = "table|network|grid|pairs"
_BLOCK = re.compile(rf"(<!-- ({_KINDS}): ([\w-]+) -->)(.*?)(<!-- end -->|\Z)", re.DOTALL)
_OPENING = re.compile(r"<!-- \w+:")
_NETWORK_COLUMNS = ("Data", "Model", "Network alone", "Network's loss")
_PAIRED_COLUMNS = ("Data", "Model", "Against NB-SVM", "Compared with", "Difference")

Result = Mapping[str, Any]
Results = Mapping[str, Result | None]  # by STUDY/CELL; None for a cell that was not run
Row = dict[str, str]  # by the column's heading


def fill(page: str, cells: Mapping[str, Cell], results: Results) -> str:
    """Replace the text between each opening comment and the next `<!-- end -->` with its table."""

    def filled_block(match: re.Match[str]) -> str:
        opening, kind, name, old_text, closing = match.groups()
        if not closing or _OPENING.search(old_text):
            raise UserError(f"{opening} is never closed; put <!-- end --> after it")
        listed = [cell for cell in cells.values() if name in cell.tables]
        if not listed:
            raise UserError(f"no cell belongs to {opening}; correct the name, or give a cell `table: {name}`")
        measured = {cell.dataset for cell in listed if results[cell.name]}
        shown = [cell for cell in listed if cell.dataset in measured]
        rows = _rows(kind, shown, cells, results)
        table = markdown(rows) if rows else NOT_RUN
        return f"{opening}\n\n{table}\n\n{closing}"

    return _BLOCK.sub(filled_block, page)


def markdown(rows: Sequence[Mapping[str, str]]) -> str:
    """Lay the rows out as a Markdown table, without the columns that are empty throughout."""
    columns = [name for name in rows[0] if any(row[name] for row in rows)]
    lines = [_line(columns), "|" + "---|" * len(columns)]
    for row in rows:
        lines.append(_line([row[name].replace("|", r"\|") for name in columns]))
    return "\n".join(lines)


def _line(values: Sequence[str]) -> str:
    return f"| {' | '.join(values)} |"


def _rows(kind: str, shown: Sequence[Cell], cells: Mapping[str, Cell], results: Results) -> list[Row]:
    if kind == "grid":
        return _grid(shown, results)
    if kind == "pairs":
        tested = {cell.name: cell for cell in shown if results[cell.name] and not cell.validation}
        paired = [cell for cell in tested.values() if cell.against is None or cell.against in tested]
        return [_select(_row(cell, cells, results), _PAIRED_COLUMNS) for cell in paired]
    rows = [_row(cell, cells, results) for cell in shown]
    if kind == "network":
        return [_select(row, _NETWORK_COLUMNS) for row in rows]
    return rows


def _select(row: Row, columns: Sequence[str]) -> Row:
    return {name: row[name] for name in columns}


def _row(cell: Cell, cells: Mapping[str, Cell], results: Results) -> Row:
    result = results[cell.name] or {}
    row = {
        "Data": cell.dataset,
        "Model": _title(cell),
        "Accuracy": "",
        "Validation accuracy": "",
        "Validation loss": _figure(result, "loss", digits=3),
        "Published": "",
        "NB-SVM": _figure(result, "nbsvm_accuracy", digits=1, scale=100),
        "Against NB-SVM": "",
        "Network alone": _figure(result, "network_accuracy", digits=1, scale=100),
        "Network's loss": _figure(result, "network_loss", digits=3),
        "Network's weight": _figure(result, "network_weight", digits=2),
        "Mean absolute error": _figure(result, "mean_absolute_error", digits=3),
        "Compared with": "",
        "Difference": "",
        "Runs": "",
    }
    if cell.validation:
        row["Validation accuracy"] = _accuracy(result)
    else:
        row["Accuracy"] = _accuracy(result)
    if cell.published is not None:
        row["Published"] = str(cell.published)
    if result.get("against_nbsvm"):
        row["Against NB-SVM"] = str(Comparison(**result["against_nbsvm"]))
    if cell.against and result:
        row["Difference"] = _difference(cell, result, results[cell.against])
        if not cell.validation:
            row["Compared with"] = _title(cells[cell.against])
    if result.get("runs", 1) > 1:
        row["Runs"] = str(result["runs"])
    return row


def _grid(shown: Sequence[Cell], results: Results) -> list[Row]:
    """Lay the cells out as the papers do. A published figure stands alone until its cell is run."""
    blanks = dict.fromkeys((cell.dataset for cell in shown), "")
    rows = {_title(cell): {"Model": _title(cell), **blanks} for cell in shown}
    for cell in shown:
        figures = []
        if results[cell.name]:
            figures.append(_accuracy(results[cell.name]))
        if cell.published is not None:
            figures.append(f"[{cell.published}]")
        rows[_title(cell)][cell.dataset] = " ".join(figures) or NOT_RUN
    return list(rows.values())


def _title(cell: Cell) -> str:
    if cell.variant:
        return f"`{cell.model}`, {cell.variant}"
    return f"`{cell.model}`"


def _figure(result: Result, key: str, digits: int, scale: int = 1) -> str:
    if key not in result:
        return ""
    return f"{scale * result[key]:.{digits}f}"


def _accuracy(result: Result | None) -> str:
    if not result:
        return NOT_RUN
    accuracy = f"{100 * result['accuracy']:.1f}"
    if "ci_low" not in result:
        return accuracy
    return f"{accuracy} ({100 * result['ci_low']:.1f} to {100 * result['ci_high']:.1f})"


def _difference(cell: Cell, result: Result, other: Result | None) -> str:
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
