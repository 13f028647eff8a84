"""Write metrics/results.csv and the pages' tables from the cells' results: python -m studies.summary"""

import csv
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from docstrata.system.console import command_line
from docstrata.system.errors import UserError
from docstrata.system.storage import replacing
from studies.declaration import STUDIES, Cell, read_cells, read_result
from studies.suite import summary as suite
from studies.suite.declaration import PARAMS as SUITE_PARAMS
from studies.tables import Result, Results, fill

TABLE = Path("metrics/results.csv")
HEADLINES = Path("docs/results.md")
COLUMNS = (
    "dataset",
    "model",
    "variant",
    "accuracy",
    "ci_low",
    "ci_high",
    "published",
    "runs",
    "seconds",
    "hardware",
    "command",
    "nbsvm_accuracy",
    "p_value",
    "network_accuracy",
    "network_weight",
    "mean_absolute_error",
)

log = logging.getLogger("docstrata.studies")


def main() -> None:
    """Rewrite the CSV file, each study's README, the page of headlines and the suite's own outputs."""
    cells = read_cells()
    results = {name: read_result(cell, cells) for name, cell in cells.items()}
    for name, cell in cells.items():
        if results[name] is None and cell.result_file.exists():
            log.warning("%s has changed since it ran, so it counts as not run", name)
    _require_distinct_rows(cells)

    # Every page is filled before any is written, so that a mistake in one changes none.
    pages = [*sorted(STUDIES.glob("*/README.md")), HEADLINES]
    texts = {page: fill(page.read_text(encoding="utf-8"), cells, results) for page in pages}
    _write_table(cells, results)
    for page, text in texts.items():
        with replacing(page) as scratch:
            scratch.write_text(text, encoding="utf-8", newline="\n")

    recorded = [result for result in results.values() if result]
    log.info("%d of %d cells have results", len(recorded), len(cells))
    if SUITE_PARAMS.exists():
        suite.main()


def _require_distinct_rows(cells: Mapping[str, Cell]) -> None:
    names: dict[tuple[str, str, str], str] = {}
    for name, cell in cells.items():
        if cell.validation:
            continue
        key = (cell.dataset, cell.model, cell.variant)
        if key in names:
            raise UserError(f"{names[key]} and {name} would be the same row; give one of them a `variant`")
        names[key] = name


def _write_table(cells: Mapping[str, Cell], results: Results) -> None:
    with replacing(TABLE) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        writer.writeheader()
        for name, cell in cells.items():
            result = results[name]
            if result and not cell.validation:
                writer.writerow(_row(cell, result))


def _row(cell: Cell, result: Result) -> dict[str, Any]:
    row = cell.model_dump(include={"dataset", "model", "variant", "published"})
    for name in ("runs", "seconds", "hardware", "command"):
        row[name] = result[name]
    for name in ("accuracy", "ci_low", "ci_high", "nbsvm_accuracy", "network_accuracy"):
        if name in result:
            row[name] = f"{100 * result[name]:.2f}"
    for name in ("network_weight", "mean_absolute_error"):
        if name in result:
            row[name] = f"{result[name]:.3f}"
    row["p_value"] = f"{result['against_nbsvm']['p_value']:.3g}"
    return row


if __name__ == "__main__":
    with command_line():
        main()
