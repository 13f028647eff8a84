"""Make a project: a copy of the library and the pipeline, the user's files and settings, and a commit."""

import getpass
import logging
import shutil
from collections.abc import Mapping
from pathlib import Path

from ruamel.yaml import YAML

from docstrata.config.manual import params_text
from docstrata.config.resolve import resolve
from docstrata.config.sections import Overrides
from docstrata.steps.workflow.graph import PACKAGED, project_files
from docstrata.steps.workflow.project.commands import dvc, git, git_or_none
from docstrata.steps.workflow.project.inputs import (
    INPUTS,
    copy_inputs,
    require_trainable,
    with_absolute_paths,
)
from docstrata.system.errors import UserError
from docstrata.system.runtime import LIBRARY
from docstrata.system.storage import remove

# pyproject.toml puts these in the wheel.
PROJECT_FILES = (
    "dvc.yaml",
    "stages",
    ".dvc/config",
    ".dvc/.gitignore",
    ".dvcignore",
    ".gitattributes",
    ".gitignore",
    "data/.gitignore",
)
_README = Path(__file__).with_name("project_readme.md")
_PLAN_COMMAND = "    cmd: python -m stages plan\n"

log = logging.getLogger(__name__)


def make_project(folder: Path, chosen: Overrides, given: Mapping[str, list[Path]]) -> None:
    """Make a project with these settings, and with copies of the files that are `given` for some of them."""
    if folder.is_file():
        raise UserError(f"{folder} is a file; name a new folder first, as in docstrata init DIR {folder}")
    if folder.exists() and any(folder.iterdir()):
        raise UserError(f"{folder} exists and is not empty, so it is left alone; choose a new folder")
    require_trainable(folder, resolve(chosen))
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        _fill(folder, chosen, given)
    except BaseException:  # half a project would refuse the next try
        for path in [folder] if is_new else list(folder.iterdir()):
            remove(path)
        raise


def _fill(folder: Path, chosen: Overrides, given: Mapping[str, list[Path]]) -> None:
    _copy_pipeline(folder)
    _write_stages(folder, has_inputs=bool(given))
    _write_params(folder, with_absolute_paths(chosen) | copy_inputs(folder, given))
    has_git = shutil.which("git") is not None
    if has_git:
        git(folder, "init", "--quiet")
    else:
        dvc(folder, "config", "core.no_scm", "true")
        log.warning("git is not installed, so `dvc repro` works here but `dvc exp run` does not")
    if given:
        dvc(folder, "add", INPUTS)
    if has_git:
        _commit(folder)


def _copy_pipeline(folder: Path) -> None:
    source = project_files()
    skipped = shutil.ignore_patterns("__pycache__", PACKAGED)
    shutil.copytree(LIBRARY, folder / "pipeline" / "docstrata", ignore=skipped)
    for name in PROJECT_FILES:
        (folder / name).parent.mkdir(exist_ok=True)
        if (source / name).is_dir():
            shutil.copytree(source / name, folder / name, ignore=skipped)
        else:
            shutil.copyfile(source / name, folder / name)
    shutil.copyfile(_README, folder / "README.md")


def _write_params(folder: Path, chosen: Overrides) -> None:
    yaml = YAML()  # it keeps the comments
    yaml.width = 4096
    params = yaml.load(params_text())
    for key, value in chosen.items():
        section, name = key.split(".")
        if isinstance(value, list):  # on one line, beside its comment
            value = yaml.seq(value)
            value.fa.set_flow_style()
        params[section][name] = value
    yaml.dump(params, folder / "params.yaml")


def _write_stages(folder: Path, has_inputs: bool) -> None:
    """As a stage's dependency, an edited input is stored by `dvc repro`, and needs no `dvc add`."""
    pipeline = folder / "dvc.yaml"
    with_inputs = f"{_PLAN_COMMAND}    deps:\n      - {INPUTS}\n"
    # The pipeline may come from another project, whose own copy of the library is running.
    text = pipeline.read_text(encoding="utf-8").replace(with_inputs, _PLAN_COMMAND)
    if has_inputs:
        text = text.replace(_PLAN_COMMAND, with_inputs)
    pipeline.write_text(text, encoding="utf-8")


def _commit(folder: Path) -> None:
    """Make the first commit and, if need be, a git identity, since `dvc exp run` needs both."""
    user = getpass.getuser()
    stand_ins = {"user.name": user, "user.email": f"{user}@localhost"}
    for key, stand_in in stand_ins.items():
        if git_or_none(folder, "config", key) is None:
            git(folder, "config", key, stand_in)
            log.info("git has no %s, so this project's is %s", key, stand_in)
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--message", "Start a docstrata project")
