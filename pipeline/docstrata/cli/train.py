"""docstrata train: a file in; a model folder, its scores and its report out."""

import logging
import os
from pathlib import Path
from typing import Annotated

from typer import Option

from docstrata.cli import options
from docstrata.errors import UserError

log = logging.getLogger(__name__)


def train(
    file: options.File,
    out: Annotated[
        Path, Option("--out", metavar="DIR", help="The model folder to write.", show_default=False)
    ],
    model: Annotated[str | None, Option("--model", metavar="NAME", help="A preset, such as han.")] = None,
    assignments: Annotated[
        list[str] | None,
        Option("-S", "--set", metavar="KEY=VALUE", help="A setting, such as model.hidden=128."),
    ] = None,
    text: options.Text = None,
    label: options.Label = None,
    identifier: options.Id = None,
    split: options.Split = None,
    group: options.Group = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    language: Annotated[
        str | None, Option("--language", metavar="CODE", help="A spaCy language code.")
    ] = None,
    device: options.Device = None,
) -> None:
    """Train a model on labelled documents, and score it on a test set that it holds out."""
    from docstrata.config.resolve import read_assignments, resolve

    flags = {
        "data.name": "file",
        "data.path": str(file),
        "data.text": text or None,
        "data.label": label,
        "data.id": identifier,
        "data.split": split,
        "data.group": group,
        "data.sheet": sheet,
        "data.encoding": encoding,
        "tokenize.language": language,
        "model.name": model,
    }
    chosen = {key: value for key, value in flags.items() if value is not None}
    assigned = read_assignments(assignments or [])
    for key in chosen.keys() & assigned.keys():
        if assigned[key] != chosen[key]:
            raise UserError(
                f"the arguments make {key} {chosen[key]!r}, but -S makes it {assigned[key]!r}; give one"
            )
    settings = resolve(assigned | chosen)
    if device:
        os.environ["DOCSTRATA_DEVICE"] = device

    from docstrata.evaluation.summary import format_scores
    from docstrata.model_folder import REPORT
    from docstrata.workflow import train_on_file

    if scores := train_on_file(settings, out):
        print(format_scores(scores))
    log.info("The model is in %s.%s", out, f" Its report is {out / REPORT}." if scores else "")
