"""Run one cell of the suite: python -m studies.suite.cell CORPUS ROWS SYSTEM DRAW"""

import logging
import os
import platform
import re
import subprocess
import sys
from difflib import get_close_matches
from pathlib import Path
from statistics import correlation, fmean
from typing import Any

import typer

from docstrata.system.console import command_line
from docstrata.system.errors import UserError
from docstrata.system.runtime import worker_count
from docstrata.system.storage import read_json, scratch_folder, write_json
from studies.suite.corpora import read_corpus
from studies.suite.declaration import FOLDER, Cell, read_cells
from studies.suite.draws import Document, draw, fingerprint
from studies.suite.environment import python_with
from studies.suite.systems import INTERVALS, UNCASCADED, WHOLE

log = logging.getLogger("docstrata.studies")


def run_cell(cell: Cell, documents: list[Document]) -> None:
    train, test = draw(documents, cell)
    measured = _measure(cell, train, test)
    truth, intervals = [document.label for document in test], measured["answers"].pop(INTERVALS, None)
    scores = {name: round(_score(cell.metric, truth, own), 6) for name, own in measured["answers"].items()}
    result = {
        "declared": cell.declared(),
        "command": f"python -m studies.suite.cell {' '.join(cell.words)}",
        "metric": cell.metric,
        "score": scores.pop(WHOLE),
        "without_cascade": scores.pop(UNCASCADED, None),
        "members": scores,
        "train_cpu_seconds": round(measured["train"], 3),
        "predict_cpu_seconds": round(measured["predict"], 4),
        "train_rows": len(train),
        "test_rows": len(test),
        "fingerprint": fingerprint(train + test),
        "hardware": _processor(),
    }
    if intervals:
        result["coverage"] = fmean(
            low <= true <= high for true, (low, high) in zip(truth, intervals, strict=True)
        )
    write_json(cell.result_file, result)
    log.info("%s %.2f%%, in %s", cell.metric, 100 * result["score"], cell.result_file)


def _measure(cell: Cell, train: list[Document], test: list[Document]) -> dict[str, Any]:
    """In a new process, so that no cell gains from what an earlier one loaded."""
    python = python_with(FOLDER / cell.requirements) if cell.requirements else sys.executable
    job = {
        "system": cell.system,
        "settings": cell.settings,
        "seed": cell.draw,
        "texts": [document.text for document in train],
        "labels": [document.label for document in train],
        "unseen": [document.text for document in test],
    }
    with scratch_folder(None) as folder:
        write_json(job_file := folder / "job.json", job)
        command = [python, "-m", "studies.suite.measure", job_file, out := folder / "out.json"]
        # Work on a GPU would not show in CPU seconds.
        if subprocess.run(command, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}).returncode:
            raise UserError(f"{' '.join(cell.words)} failed; see the error above")
        return read_json(out)


def _score(metric: str, truth: list[Any], answers: list[Any]) -> float:
    pairs = list(zip(truth, answers, strict=True))
    if metric == "micro_f1":
        return 2 * sum(len({*true} & {*given}) for true, given in pairs) / sum(map(len, truth + answers))
    return (
        correlation(truth, answers) if metric == "pearson" else fmean(true == given for true, given in pairs)
    )


def _processor() -> str:
    """Unlike `describe_hardware`, this names no GPU and needs no torch."""
    listing = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*:(.+)", listing.read_text()) if listing.exists() else None
    return f"{' '.join(found[1].split()) if found else platform.machine()}, cores: {worker_count()}"


def main(corpus: str, rows: str, system: str, draw: str) -> None:
    """Run one cell, from the project's root, and write its result under studies/suite/results."""
    cells, name = {" ".join(cell.words): cell for cell in read_cells()}, f"{corpus} {rows} {system} {draw}"
    if name not in cells:
        closest = get_close_matches(name, cells, n=1, cutoff=0)[0]
        raise UserError(f"there is no cell {name}; did you mean {closest}?")
    run_cell(cells[name], read_corpus(corpus))


if __name__ == "__main__":
    with command_line():
        typer.run(main)
