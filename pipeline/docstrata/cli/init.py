"""The command `docstrata init` makes a DVC project, with its own copy of the library."""

import getpass
import logging
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument

from docstrata.system.errors import UserError
from docstrata.system.runtime import LIBRARY

# pyproject.toml puts these in the wheel.
PROJECT_FILES = (
    "dvc.yaml",
    "params.yaml",
    "stages",
    ".dvc/config",
    ".dvc/.gitignore",
    ".dvcignore",
    ".gitattributes",
    ".gitignore",
    "data/.gitignore",
)

log = logging.getLogger(__name__)


def init(
    folder: Annotated[Path, Argument(metavar="DIR", help="A new or empty folder.")],
) -> None:
    """Make a DVC project that is ready for `dvc repro` and `dvc exp run`."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} exists and is not empty, so it is left alone; choose a new folder")
    from docstrata.steps.workflow.graph import PACKAGED, project_files

    source = project_files()
    skipped = shutil.ignore_patterns("__pycache__", PACKAGED)
    shutil.copytree(LIBRARY, folder / "pipeline" / "docstrata", ignore=skipped)
    for name in PROJECT_FILES:
        (folder / name).parent.mkdir(exist_ok=True)
        if (source / name).is_dir():
            shutil.copytree(source / name, folder / name, ignore=skipped)
        else:
            shutil.copyfile(source / name, folder / name)
    if shutil.which("git"):
        _commit(folder)
    else:
        _run(folder, sys.executable, "-m", "dvc", "config", "core.no_scm", "true")
        log.warning("git is not installed, so `dvc repro` works here but `dvc exp run` does not")
    log.info("Made %s. With this Python environment active, run `dvc repro` there.", folder)


def _commit(folder: Path) -> None:
    """Make the first commit and, if need be, a git identity, since `dvc exp run` needs both."""
    _run(folder, "git", "init", "--quiet")
    user = getpass.getuser()
    stand_ins = {"user.name": user, "user.email": f"{user}@localhost"}
    for key, stand_in in stand_ins.items():
        lookup = subprocess.run(["git", "config", key], cwd=folder, capture_output=True)
        if lookup.returncode:
            _run(folder, "git", "config", key, stand_in)
            log.info("git has no %s, so this project's is %s", key, stand_in)
    _run(folder, "git", "add", "--all")
    _run(folder, "git", "commit", "--quiet", "--message", "Start a docstrata project")


def _run(folder: Path, *command: str) -> None:
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if result.returncode:
        cause = " ".join(result.stderr.split())
        raise UserError(f"`{' '.join(command)}` failed in {folder}: {cause}")
