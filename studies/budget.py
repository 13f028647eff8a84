"""How long `docstrata train` takes, with and without a budget: python -m studies.budget"""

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

# A corpus of the suite, its rows, and the budget.
RUNS = (
    ("newsgroups", 200, "auto"),
    ("ohsumed", 1000, "auto"),
    ("issues", 1000, "30s"),
    ("newsgroups", 3000, "60s"),
    ("imdb", 500, "2m"),
)


def timed_run(corpus: str, rows: int, budget: str) -> dict[str, str]:
    documents = draw(read_corpus(corpus), Cell(corpus, rows, "docstrata", 0, {}, None, None))[0]
    with scratch_folder(None) as folder:
        table = pa.Table.from_pylist([{"text": each.text, "label": each.label} for each in documents])
        write_table(file := folder / "table.parquet", table)
        command = [Path(sys.executable).with_name("docstrata"), "train", file, "--out", folder / "model"]
        uncached = os.environ | {"DOCSTRATA_KEEP_ENCODINGS": "0"}
        start = time.monotonic()
        subprocess.run(
            list(map(str, [*command, "--time", budget])), env=uncached, stdout=sys.stderr, check=True
        )
        seconds, model = time.monotonic() - start, read_json(folder / "model" / "model.json")["model"]
    return {
        "Table": f"{rows:,} rows of {corpus}",
        "`--time`": budget,
        "Seconds": f"{seconds:.0f}",
        "Pieces that the encoder reads": "none"
        if model["encoder"] == "none"
        else str(model["encoder_pieces"]),
    }


if __name__ == "__main__":
    with command_line():
        print(markdown([timed_run(*run) for run in RUNS]))
