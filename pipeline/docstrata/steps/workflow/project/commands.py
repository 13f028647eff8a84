"""Run git and DVC in a project. The library never imports DVC."""

import subprocess
import sys
from pathlib import Path

from docstrata.system.errors import UserError


def find_project() -> Path | None:
    """Return the nearest folder, from the current one upwards, that is a DVC project."""
    here = Path.cwd()
    return next((folder for folder in (here, *here.parents) if (folder / ".dvc").is_dir()), None)


def dvc(project: Path, *arguments: str) -> str:
    """Run this environment's DVC, and return what it prints."""
    return _run(project, "dvc", [sys.executable, "-m", "dvc"], arguments)


def git(project: Path, *arguments: str) -> str:
    """Run git, and return what it prints."""
    return _run(project, "git", ["git"], arguments)


def git_or_none(project: Path, *arguments: str) -> str | None:
    """Ask git for something that may not exist."""
    try:
        return git(project, *arguments)
    except (UserError, FileNotFoundError):  # the second if git is not installed
        return None


def _run(project: Path, name: str, program: list[str], arguments: tuple[str, ...]) -> str:
    result = subprocess.run(
        [*program, *arguments], cwd=project, capture_output=True, encoding="utf-8", errors="replace"
    )
    if result.returncode:
        cause = " ".join((result.stderr or result.stdout).split())
        raise UserError(f"`{name} {' '.join(arguments)}` failed in {project}: {cause}")
    return result.stdout.strip()
