"""`docstrata experiments` prints one table of a DVC project's runs."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from docstrata.cli import options
from docstrata.system.errors import UserError


def experiments(
    all_commits: Annotated[
        bool, Option("--all", help="Also list the earlier commits and their experiments.")
    ] = False,
    wide: Annotated[
        bool, Option("--wide", help="Add the other scores, and the settings that follow from the others.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Rank this project's experiments by their held-out scores, beside the settings that differ."""
    from docstrata.steps.workflow.project.commands import find_project
    from docstrata.steps.workflow.project.experiments import list_runs
    from docstrata.steps.workflow.project.table import format_runs, ranked

    project = find_project()
    if project is None:
        raise UserError(f"{Path.cwd()} is in no project; go to one, or make one with `docstrata init`")
    runs = list_runs(project, all_commits)
    if as_json:
        print(json.dumps([asdict(run) for run in ranked(runs)], indent=2))
    elif runs:
        print(format_runs(runs, wide))
    else:
        raise UserError("there are no runs of these settings yet; start one with `dvc repro`, or try --all")
