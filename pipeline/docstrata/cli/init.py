"""`docstrata init` makes a DVC project, with its own copy of the library and of the user's files."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument

from docstrata.cli import options

log = logging.getLogger(__name__)


def init(
    folder: Annotated[Path, Argument(metavar="DIR", help="A new or empty folder.")],
    files: Annotated[
        list[Path] | None,
        Argument(metavar="[FILE]...", help="Tables or folders to train on. By default, IMDb reviews."),
    ] = None,
    categories: options.Categories = None,
    model: options.Model = None,
    assignments: options.Assignments = None,
    text: options.Text = None,
    label: options.Label = None,
    features: options.Features = None,
    ignore: options.Ignore = None,
    identifier: options.Id = None,
    split: options.Split = None,
    group: options.Group = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    language: options.Language = None,
    time: options.Time = None,
    target: options.Target = None,
) -> None:
    """Make a DVC project in which `dvc repro` trains on your files, as `train` would."""
    from docstrata.steps.workflow.project.creation import make_project
    from docstrata.steps.workflow.project.inputs import INPUTS

    chosen = options.chosen_settings(
        assignments,
        files or (),
        model,
        text,
        label,
        identifier,
        split,
        group,
        sheet,
        encoding,
        language,
        time,
        target,
        categories,
        features,
        ignore,
    )
    given = {}
    if files:
        given["data.path"] = files
    if categories:
        given["data.categories"] = [categories]
    make_project(folder, chosen, given)
    if given:
        log.info("Edit your files in %s from now on. DVC keeps those copies, out of git.", folder / INPUTS)
    if chosen.get("data.name") is None:
        log.info("No file was given, so the project trains on a sample of IMDb reviews.")
    log.info("Made %s. With this Python environment active, run `dvc repro` there.", folder)
