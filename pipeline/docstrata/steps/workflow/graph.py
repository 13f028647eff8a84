"""The steps as dvc.yaml declares them, read without DVC."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path, PurePosixPath
from typing import Any

from ruamel.yaml import YAML

from docstrata.system.runtime import LIBRARY
from docstrata.system.storage import content_hash

# pyproject.toml puts the project's files in the wheel, from their one copy at the repository's root.
PACKAGED = "project_files"
_LIBRARY_PREFIX = "${lib}/"


@dataclass(frozen=True)
class Stage:
    """A stage turns its input files into its output files, by the code that it lists."""

    inputs: tuple[str, ...]  # relative to a workspace's root, as are the outputs; the plan is one
    outputs: tuple[str, ...]
    code: str  # a hash of the library files that it lists

    def reads(self, other: "Stage") -> bool:
        """Tell whether the other stage writes any of this one's inputs."""
        return any(_overlap(read, made) for read in self.inputs for made in other.outputs)


def project_files() -> Path:
    """Return the folder that holds dvc.yaml and stages/, in a wheel or in a project."""
    packaged = LIBRARY / PACKAGED
    if packaged.is_dir():
        return packaged
    return LIBRARY.parent.parent


@cache
def stages() -> Mapping[str, Stage]:
    """Return the stages that a cache can hold, which are those that do not always run.

    They are read once, since a process goes on running the code that it loaded, whatever is edited meanwhile.
    """
    declared = YAML(typ="safe").load(project_files() / "dvc.yaml")["stages"]
    return {name: _stage(stage) for name, stage in declared.items() if not stage.get("always_changed")}


def steps_for(target: str) -> list[str]:
    """List `target` and the steps that it needs, each after those that it reads."""
    known = stages()
    needs: dict[str, list[str]] = {}
    waiting = [target]
    while waiting:
        name = waiting.pop()
        if name not in needs:
            needs[name] = [other for other in known if other != name and known[name].reads(known[other])]
            waiting += needs[name]
    # Steps that could run in either order keep that of dvc.yaml.
    in_declared_order = {name: needs[name] for name in known if name in needs}
    return list(TopologicalSorter(in_declared_order).static_order())


def code_hash(paths: Iterable[Path]) -> str:
    """Hash these files and folders, with the same result wherever they are installed."""
    listing = []
    for path in paths:
        files = sorted(path.rglob("*")) if path.is_dir() else [path]
        for file in files:
            if file.is_file() and "__pycache__" not in file.parts:
                listing.append((file.relative_to(path.parent).as_posix(), content_hash(file)))
    return hashlib.sha256(json.dumps(listing).encode()).hexdigest()


@cache
def _overlap(first: str, second: str) -> bool:
    return PurePosixPath(first).is_relative_to(second) or PurePosixPath(second).is_relative_to(first)


def _stage(declared: Mapping[str, Any]) -> Stage:
    inputs = []
    code = []
    for dependency in declared.get("deps", []):
        if dependency.startswith(_LIBRARY_PREFIX):
            code.append(LIBRARY / dependency.removeprefix(_LIBRARY_PREFIX))
        else:
            inputs.append(dependency)
    outputs = []
    for kind in ("outs", "metrics", "plots"):
        for output in declared.get(kind, []):
            # An output with options is a mapping from its path to them.
            outputs.append(output if isinstance(output, str) else next(iter(output)))
    return Stage(tuple(inputs), tuple(outputs), code_hash(code))
