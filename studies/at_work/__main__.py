"""Print a table of docs/results.md: python -m studies.at_work promises strangers reviews suggestions"""

import logging

import typer

from docstrata.config.resolve import require_known
from docstrata.system.console import command_line
from studies.at_work.labelling import reviews, suggestions
from studies.at_work.limits import promises, strangers
from studies.tables import markdown

TABLES = {each.__name__: each for each in (promises, strangers, reviews, suggestions)}


def main(names: list[str]) -> None:
    """Measure each of these: promises, strangers, reviews, suggestions."""
    for name in names:
        require_known("table", name, list(TABLES))
    logging.getLogger("docstrata").setLevel(logging.ERROR)
    for name in names:
        print(markdown(list(TABLES[name]())), end="\n\n", flush=True)


if __name__ == "__main__":
    with command_line():
        typer.run(main)
