"""Run the suite's cells that have no result: python -m studies.suite.run"""

import logging
from functools import cache
from typing import Annotated

import typer

from docstrata.system.console import command_line
from docstrata.system.errors import UserError
from studies.suite.cell import run_cell
from studies.suite.corpora import read_corpus
from studies.suite.declaration import PARAMS, read_cells

log = logging.getLogger("docstrata.studies")


def main(
    corpus: Annotated[list[str] | None, typer.Option(help="Only this corpus.")] = None,
    rows: Annotated[list[str] | None, typer.Option(help="Only this size.")] = None,
    system: Annotated[list[str] | None, typer.Option(help="Only this system.")] = None,
    again: Annotated[bool, typer.Option("--again", help="Also run the cells that have a result.")] = False,
) -> None:
    """Run the cells that have no result, from the project's root. One that fails does not stop the rest."""
    cells = read_cells()
    for field, wanted in {"corpus": corpus, "rows": rows, "system": system}.items():
        if not wanted:
            continue
        unknown = set(wanted) - {str(getattr(cell, field)) for cell in cells}
        if unknown:
            raise UserError(f"no cell is left with --{field} {min(unknown)}; see {PARAMS}")
        cells = [cell for cell in cells if str(getattr(cell, field)) in wanted]

    pending = [cell for cell in cells if again or not cell.result()]
    read = cache(read_corpus)
    failed = 0
    for number, cell in enumerate(pending, 1):
        log.info("cell %d of %d: %s", number, len(pending), " ".join(cell.words))
        try:
            run_cell(cell, read(cell.corpus))
        except UserError as error:
            log.error("%s", error)
            failed += 1
    if failed:
        raise UserError(f"{failed} of {len(pending)} cells failed; see the errors above, and run this again")


if __name__ == "__main__":
    with command_line():
        typer.run(main)
