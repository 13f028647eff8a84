"""`docstrata train` reads files, and writes a model folder with its scores and its report."""

import logging
import os
from pathlib import Path
from typing import Annotated

from typer import Option

from docstrata.cli import options
from docstrata.system.restarting import restarting_without_kernels

log = logging.getLogger(__name__)


def train(
    files: options.Files,
    out: Annotated[Path, Option("--out", metavar="DIR", help="The model folder to write.")],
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
    device: options.Device = None,
    time: options.Time = None,
    target: options.Target = None,
    mlflow: Annotated[
        bool, Option("--mlflow", help="Log the run and the model, for `docstrata ui`.")
    ] = False,
) -> None:
    """Train a model from labels or from a list of categories, and score it on labels that it holds out."""
    from docstrata.config.resolve import resolve

    chosen = options.chosen_settings(
        assignments,
        files,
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
    settings = resolve(chosen)
    if device:
        os.environ["DOCSTRATA_DEVICE"] = device

    from docstrata.api.training import train_on_file
    from docstrata.stack.explain.private_page import page_beside
    from docstrata.stack.folder import REPORT
    from docstrata.targets.evaluation.summary import format_scores, majority_notice

    with restarting_without_kernels():
        scores = train_on_file(settings, out, mlflow)
    location = f"The model is in {out}."
    if (out / REPORT).exists():
        location += f" Its report is {out / REPORT}."
    if not scores:
        log.info("%s", location)
        return
    print(format_scores(scores), flush=True)
    if page_beside(out).exists():
        log.info("The model's mistakes, which quote your documents, are in %s.", page_beside(out))
    if majority_notice(scores):
        log.warning("%s It is no better than the majority.", location)
    else:
        log.info("%s", location)
