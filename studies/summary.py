"""Write metrics/results.csv and the tables of docs/results.md from the cells: python -m studies.summary"""

import csv
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from docstrata.system.console import command_line
from docstrata.system.errors import UserError
from docstrata.system.storage import replacing
from studies.declaration import Cell, read_cells, read_result
from studies.suite import summary as suite
from studies.suite.declaration import PARAMS as SUITE_PARAMS
from studies.tables import fill

TABLE, PAGE = Path("metrics/results.csv"), Path("docs/results.md")
COLUMNS = (
    *("dataset", "model", "variant", "accuracy", "ci_low", "ci_high", "published"),
    *("runs", "seconds", "hardware", "command"),
    *("nbsvm_accuracy", "p_value", "network_accuracy", "network_weight", "mean_absolute_error"),
)
_PERCENT = ("accuracy", "ci_low", "ci_high", "nbsvm_accuracy", "network_accuracy")

log = logging.getLogger("docstrata.studies")


def main() -> None:
    cells = read_cells()
    results = {name: read_result(cell, cells) for name, cell in cells.items()}
    rows = []
    owners: dict[tuple[str, str, str], str] = {}
    for name, cell in cells.items():
        if results[name] is None and cell.result_file.exists():
            log.warning("%s has changed since it ran, so it counts as not run", name)
        if cell.validation:
            continue
        if (owner := owners.setdefault((cell.dataset, cell.model, cell.variant), name)) != name:
            raise UserError(f"{owner} and {name} would be the same row; give one of them a `variant`")
        if result := results[name]:
            rows.append(_row(cell, result))
    page = fill(PAGE.read_text(encoding="utf-8"), cells, results)
    with replacing(TABLE) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    with replacing(PAGE) as scratch:
        scratch.write_text(page, encoding="utf-8", newline="\n")
    log.info("%d of %d cells have results", sum(map(bool, results.values())), len(cells))
    if SUITE_PARAMS.exists():
        suite.main()


def _row(cell: Cell, result: Mapping[str, Any]) -> dict[str, Any]:
    return {
        **cell.model_dump(include={"dataset", "model", "variant", "published"}),
        **{name: f"{100 * result[name]:.2f}" for name in _PERCENT if name in result},
        **{
            name: f"{result[name]:.3f}"
            for name in ("network_weight", "mean_absolute_error")
            if name in result
        },
        **{name: result[name] for name in ("runs", "seconds", "hardware", "command")},
        "p_value": f"{result['against_nbsvm']['p_value']:.3g}",
    }


if __name__ == "__main__":
    with command_line():
        main()
