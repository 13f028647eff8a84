"""Time `docstrata train` with and without a budget: python -m studies.budget"""

import os
import subprocess
import sys
import time
from pathlib import Path

import pyarrow as pa

from docstrata.system.console import command_line
from docstrata.system.storage import read_json, scratch_folder, write_table
from studies.suite.corpora import read_corpus
from studies.suite.declaration import Cell
from studies.suite.draws import draw
from studies.tables import markdown

# Each run has a corpus of the suite, a number of rows and a budget.
RUNS = (
    ("newsgroups", 200, "auto"),
    ("ohsumed", 1000, "auto"),
    ("issues", 1000, "30s"),
    ("newsgroups", 3000, "60s"),
    ("imdb", 500, "2m"),
)


def timed_run(corpus: str, rows: int, budget: str) -> dict[str, str]:
    """Train in a new process on a draw of the corpus, and return the run's row in the table."""
    documents = draw(read_corpus(corpus), Cell(corpus, rows, "docstrata", 0, {}, None, None))[0]
    table = pa.Table.from_pylist([{"text": document.text, "label": document.label} for document in documents])
    program = Path(sys.executable).with_name("docstrata")
    uncached = os.environ | {"DOCSTRATA_KEEP_ENCODINGS": "0"}
    with scratch_folder(None) as folder:
        file = folder / "table.parquet"
        write_table(file, table)
        command = [str(program), "train", str(file), "--out", str(folder / "model"), "--time", budget]
        start = time.monotonic()
        subprocess.run(command, env=uncached, stdout=sys.stderr, check=True)
        seconds = time.monotonic() - start
        model = read_json(folder / "model" / "model.json")["model"]
    pieces = "none" if model["encoder"] == "none" else str(model["encoder_pieces"])
    return {
        "Table": f"{rows:,} rows of {corpus}",
        "`--time`": budget,
        "Seconds": f"{seconds:.0f}",
        "Pieces that the encoder reads": pieces,
    }


if __name__ == "__main__":
    with command_line():
        print(markdown([timed_run(*run) for run in RUNS]))
