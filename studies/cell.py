"""Run one cell of a study: python -m studies.cell STUDY CELL"""

import logging
import subprocess
import sys
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated

import pyarrow.parquet as pq
import typer

from docstrata.steps.workflow.cache import Record, StepCache, link
from docstrata.steps.workflow.graph import LIBRARY, code_hash
from docstrata.steps.workflow.locks import waiting_lock
from docstrata.steps.workflow.repetition import (
    PREDICTIONS,
    SUMMARY,
    default_cache,
    plan_runs,
    repeat,
    total_seconds,
)
from docstrata.steps.workflow.runner import open_runner
from docstrata.system.console import command_line
from docstrata.system.errors import UserError
from docstrata.system.outputs import guarded_output
from docstrata.system.storage import replacing, write_json
from docstrata.targets.evaluation.significance import Correctness
from studies.declaration import OUTPUT, Cell, declared, read_cells, vectors_file

log = logging.getLogger("docstrata.studies")


def run_cell(cell: Cell, cells: Mapping[str, Cell], cache: Path) -> None:
    """Make what the cell borrows, run it, and write its result file."""
    runs = plan_runs(cell.expanded(), cell.folds, cell.seeds)
    out = OUTPUT / cell.name
    borrowed = []
    if cell.vectors_from:
        borrowed = make_vectors(cells[cell.vectors_from], cache)
    if cell.parser_fraction:
        make_parser(cell)
    # These count as outputs of `repeat`, so that the cell's recorded command may replace them.
    with (
        guarded_output(out / SUMMARY, "repeat", None, force=True),
        guarded_output(out / PREDICTIONS, "repeat", None, force=True),
    ):
        result = repeat(runs, out, cache, cell.validation)
    result["seconds"] = round(result["seconds"] + total_seconds(borrowed), 1)
    if not cell.validation:
        result["correct"] = Correctness.of(pq.read_table(out / PREDICTIONS)).pack()
    write_json(cell.result_file, {"declared": declared(cell, cells), "command": cell.command(), **result})
    log.info(
        "%s: %s accuracy %.2f%%, in %s", cell.name, result["part"], 100 * result["accuracy"], cell.result_file
    )


def make_vectors(cell: Cell, cache: Path) -> list[Record]:
    """Store the word vectors of the cell's first run, and return the records of the steps that made them."""
    chosen = cell.expanded() | {"parse.weights": None}  # so that no parser has to be trained first
    with open_runner(plan_runs(chosen, cell.folds)[0], StepCache(cache)) as runner:
        runner.run("embed")
        with replacing(vectors_file(cell.name)) as scratch:
            scratch.unlink()  # a link needs a free name
            link(runner.work.table("vectors"), scratch)
        return list(runner.records.values())


def make_parser(cell: Cell) -> None:
    """Train the parser on a part of its data, unless the same code and settings have done so."""
    weights = cell.parser_weights
    study = Path(__file__).with_name("parser")
    sources = [study / "params.yaml", *sorted(study.glob("*.py")), LIBRARY / "discourse", LIBRARY / "text"]
    stamp = weights.with_suffix(".sha256")
    wanted = code_hash(sources)
    weights.parent.mkdir(parents=True, exist_ok=True)
    with waiting_lock(weights.with_suffix(".lock"), "parser"):
        if weights.exists() and stamp.exists() and stamp.read_text() == wanted:
            return
        stamp.unlink(missing_ok=True)
        # It needs a process of its own, since it fixes torch's thread count.
        command = [sys.executable, "-m", "studies.parser.train", str(weights), str(cell.parser_fraction)]
        if subprocess.run(command).returncode:
            raise UserError(f"the parser for {cell.name} was not trained; see the error above")
        stamp.write_text(wanted)


def main(
    study: str,
    cell: str,
    vectors: Annotated[bool, typer.Option("--vectors", help="Make only the cell's word vectors.")] = False,
) -> None:
    """Run one cell, from the project's root, and write its result to studies/STUDY/results/CELL.json."""
    cells = read_cells()
    name = f"{study}/{cell}"
    cache = default_cache()
    if name not in cells:
        closest = get_close_matches(name, cells, n=1, cutoff=0)[0]
        raise UserError(f"there is no cell {study} {cell}; did you mean {closest.replace('/', ' ')}?")
    if vectors:
        make_vectors(cells[name], cache)
    else:
        run_cell(cells[name], cells, cache)
    log.info("%s holds the finished steps, for other cells. You can delete it.", cache)


if __name__ == "__main__":
    with command_line():
        typer.run(main)
