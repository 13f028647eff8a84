"""Run the GPU's tests and its benchmark, and write the pages' GPU cells: python -m studies.gpu"""

import argparse
import logging
import os
import sys
from pathlib import Path

from docstrata.system.errors import UserError
from docstrata.system.runtime import choose_device
from docstrata.system.storage import read_json
from studies.gpu.tables import write_pages

FOLDER = Path(__file__).parent
RESULTS = FOLDER / "results.json"
PAGES = (FOLDER / "README.md", FOLDER.parents[1] / "docs" / "results.md")

log = logging.getLogger("docstrata.studies")


def main() -> bool:
    """Tell whether all went well. Without a GPU, only write the cells, from any results that are recorded."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=9, help="The time limit; 9 by default.")
    minutes = parser.parse_args().minutes

    has_passed = True
    device = choose_device()
    if device.type == "cuda":
        from studies.gpu.run import all_tests, all_timings, run  # only here is Triton needed

        for name in ("DOCSTRATA_CACHE", "DOCSTRATA_PATH", "TRITON_INTERPRET"):
            os.environ.pop(name, None)
        card = f"cuda:{device.index or 0}"
        has_passed = run(card, all_tests(card), all_timings(card), 60 * minutes, RESULTS)
    else:
        log.info("There is no GPU in use, so nothing was run.")
    write_pages(PAGES, read_json(RESULTS) if RESULTS.exists() else {})
    log.info("The GPU's cells are in %s.", " and ".join(os.path.relpath(page) for page in PAGES))
    return has_passed


if __name__ == "__main__":
    # The library's own `command_line` would need further packages.
    logging.basicConfig(format="%(message)s", level=logging.INFO)
    try:
        sys.exit(0 if main() else 1)
    except (UserError, OSError) as error:
        sys.exit(f"error: {error}")
