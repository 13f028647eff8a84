"""Check the files that a new project is given, and copy them into it."""

import shutil
import stat
from collections.abc import Mapping
from pathlib import Path

from docstrata.config.sections import Overrides, Settings
from docstrata.corpus.tables.folders import visible_files
from docstrata.corpus.tables.several import short_names
from docstrata.steps.workflow.runner import open_runner, reads_a_stream, require_outside_documents
from docstrata.system.errors import UserError

INPUTS = "inputs"  # git ignores this folder, and DVC keeps its versions

# These may name a file or a folder. Each also takes the words beside it.
_PATH_KEYS = {
    "data.path": (),
    "data.categories": (),
    "data.extra_text": ("imdb",),
    "parse.path": (),
    "parse.weights": ("strong",),
    "embed.path": (),
    "model.transformer": (),
    "model.encoder": ("none", "auto"),
    "model.encoder_2": ("none", "auto"),
    "model.encoder_3": ("none", "auto"),
}


def require_trainable(project: Path, settings: Settings) -> None:
    """Read and split the user's documents as the project will, so that a mistake leaves no project."""
    if reads_a_stream(settings):
        raise UserError("a project reads its documents again and again, so save the pipe to a file")
    require_outside_documents(project, settings)
    with open_runner(settings) as runner:
        if settings.data.name == "file":
            runner.run("split")


def with_absolute_paths(chosen: Overrides) -> Overrides:
    """Spell out the paths that start at the current folder, since a project's start at its own."""
    changed = dict(chosen)
    for key in _PATH_KEYS.keys() & chosen.keys():
        value = chosen[key]
        if isinstance(value, list):
            changed[key] = [_absolute(name) for name in value]
        elif value is not None and value not in _PATH_KEYS[key]:
            changed[key] = _absolute(value)
    return changed


def copy_inputs(project: Path, given: Mapping[str, list[Path]]) -> Overrides:
    """Copy each setting's files into the project, and return the settings that name the copies."""
    sources = list(dict.fromkeys(path.expanduser().absolute() for paths in given.values() for path in paths))
    # A path that ends in .. has no name of its own.
    named = [source.resolve() if source.name == ".." else source for source in sources]
    copies = {source: f"{INPUTS}/{name}" for source, name in zip(sources, short_names(named), strict=True)}
    for source, copy in copies.items():
        _hide_like(source, project)
        for file in visible_files(source) if source.is_dir() else [source]:
            if file.is_file():
                target = project / copy / file.relative_to(source)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, target)
    settings: Overrides = {}
    for key, paths in given.items():
        names = [copies[path.expanduser().absolute()] for path in paths]
        settings[key] = names[0] if len(names) == 1 else names
    return settings


def _absolute(name: str) -> str:
    """A name that is no path here, such as a model's on the hub, stays as it is."""
    return str(Path(name).resolve()) if Path(name).exists() else name


def _hide_like(source: Path, project: Path) -> None:
    """Close the project to those who may not read the source, since its stages copy the texts."""
    mode = stat.S_IMODE(project.stat().st_mode)
    for may_read, everything in ((stat.S_IRGRP, stat.S_IRWXG), (stat.S_IROTH, stat.S_IRWXO)):
        if not source.stat().st_mode & may_read:
            mode &= ~everything
    project.chmod(mode)
