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
    """Train the cell's system on its draw of the documents, score it, and write the result's file."""
    train, test = draw(documents, cell)
    measured = _measure(cell, train, test)
    truth = [document.label for document in test]
    intervals = measured["answers"].pop(INTERVALS, None)
    scores = {name: round(score(cell.metric, truth, given), 6) for name, given in measured["answers"].items()}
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
    """Train and predict in a new process, so that no cell gains from what an earlier one loaded."""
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
        job_file = folder / "job.json"
        out = folder / "out.json"
        write_json(job_file, job)
        command = [python, "-m", "studies.suite.measure", job_file, out]
        # Work on a GPU would not show in CPU seconds.
        if subprocess.run(command, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}).returncode:
            raise UserError(f"{' '.join(cell.words)} failed; see the error above")
        return read_json(out)


def score(metric: str, truth: list[Any], answers: list[Any]) -> float:
    """Score the answers without docstrata's own metrics, so that every system is judged alike."""
    if metric == "pearson":
        return correlation(truth, answers)
    pairs = list(zip(truth, answers, strict=True))
    if metric == "micro_f1":
        n_right = sum(len(set(true) & set(given)) for true, given in pairs)
        return 2 * n_right / sum(map(len, truth + answers))
    return fmean(true == given for true, given in pairs)


def _processor() -> str:
    """Unlike `describe_hardware`, this names no GPU and needs no torch."""
    name = platform.machine()
    listing = Path("/proc/cpuinfo")
    if listing.exists() and (found := re.search(r"model name\s*:(.+)", listing.read_text())):
        name = " ".join(found[1].split())
    return f"{name}, cores: {worker_count()}"


def main(corpus: str, rows: str, system: str, draw: str) -> None:
    """Run one cell, from the project's root, and write its result under studies/suite/results."""
    cells = {" ".join(cell.words): cell for cell in read_cells()}
    name = f"{corpus} {rows} {system} {draw}"
    if name not in cells:
        closest = get_close_matches(name, cells, n=1, cutoff=0)[0]
        raise UserError(f"there is no cell {name}; did you mean {closest}?")
    run_cell(cells[name], read_corpus(corpus))


if __name__ == "__main__":
    with command_line():
        typer.run(main)
