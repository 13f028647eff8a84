"""Write metrics/suite.csv, its plot and its tables from its cells: python -m studies.suite.summary"""

import csv
import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from docstrata.system.console import command_line
from docstrata.system.storage import replacing, write_bytes
from studies.suite.declaration import Cell, read_cells
from studies.suite.means import first_draws, over_draws
from studies.suite.plot import accuracy_against_speed
from studies.suite.tables import fill

TABLE = Path("metrics/suite.csv")
PAGES = (Path("studies/suite/README.md"), Path("README.md"), Path("docs/results.md"))
PLOT = Path("metrics/suite.png")
COLUMNS = (
    "corpus",
    "rows",
    "system",
    "metric",
    "score",
    "train_cpu_seconds",
    "predict_docs_per_cpu_second",
    "draws",
)

log = logging.getLogger("docstrata.studies")


def main() -> None:
    """Fill every page before writing any file, so that a broken page leaves them all as they were."""
    cells = read_cells()
    _warn_of_doubtful_results(cells)
    pages = {page: fill(page.read_text(encoding="utf-8"), cells) for page in PAGES if page.exists()}
    with replacing(TABLE) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        writer.writeheader()
        writer.writerows(_rows(cells))
    write_bytes(PLOT, accuracy_against_speed(first_draws(cells)))
    for page, text in pages.items():
        with replacing(page) as scratch:
            scratch.write_text(text, encoding="utf-8", newline="\n")
    log.info(
        "%d of the suite's %d cells have results", sum(bool(cell.result()) for cell in cells), len(cells)
    )


def _rows(cells: Sequence[Cell]) -> Iterator[dict[str, Any]]:
    """Scores are in percent. A member is SYSTEM/MEMBER, and has no times, since it never runs alone."""
    for (corpus, rows, system), mean in over_draws(cells).items():
        if not mean:
            continue
        shared = {"corpus": corpus, "rows": rows, "metric": mean.metric, "draws": mean.draws}
        yield shared | {
            "system": system,
            "score": f"{100 * mean.score:.2f}",
            "train_cpu_seconds": f"{mean.train_cpu_seconds:.2f}",
            "predict_docs_per_cpu_second": f"{mean.predict_docs_per_cpu_second:.1f}",
        }
        if mean.coverage is not None:
            yield shared | {"system": system, "metric": "coverage", "score": f"{100 * mean.coverage:.2f}"}
        for member, score in mean.members.items():
            yield shared | {"system": f"{system}/{member}", "score": f"{100 * score:.2f}"}


def _warn_of_doubtful_results(cells: Sequence[Cell]) -> None:
    fingerprints = defaultdict(set)
    for cell in cells:
        if result := cell.result():
            fingerprints[cell.corpus, cell.rows, cell.draw].add(result["fingerprint"])
        elif cell.result_file.exists():
            log.warning("%s has changed since it ran, so it counts as not run", " ".join(cell.words))
    differing = [corpus for (corpus, _, _), seen in fingerprints.items() if len(seen) > 1]
    for corpus in dict.fromkeys(differing):
        log.warning(
            "the systems read different copies of %s; run it with --corpus %s --again", corpus, corpus
        )


if __name__ == "__main__":
    with command_line():
        main()
