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
    inputs: tuple[str, ...]  # relative to a workspace's root, as are the outputs; the plan is one
    outputs: tuple[str, ...]
    code: str  # a hash of the library files that it lists

    def reads(self, other: "Stage") -> bool:
        return any(_overlap(read, made) for read in self.inputs for made in other.outputs)


def project_files() -> Path:
    """The folder that holds dvc.yaml, params.yaml and stages/."""
    return LIBRARY / PACKAGED if (LIBRARY / PACKAGED).is_dir() else LIBRARY.parent.parent


@cache
def stages() -> Mapping[str, Stage]:
    """Read once, since a process goes on running the code that it loaded, whatever is edited meanwhile."""
    declared = YAML(typ="safe").load(project_files() / "dvc.yaml")["stages"]
    return {name: _stage(stage) for name, stage in declared.items() if not stage.get("always_changed")}


def steps_for(target: str) -> list[str]:
    """`target` and the steps that it needs, each after those that it reads."""
    known, needs, waiting = stages(), {}, [target]
    while waiting:
        if (name := waiting.pop()) not in needs:
            needs[name] = [other for other in known if other != name and known[name].reads(known[other])]
            waiting += needs[name]
    return list(TopologicalSorter({name: needs[name] for name in known if name in needs}).static_order())


def code_hash(paths: Iterable[Path]) -> str:
    """Of these files and folders, wherever they are installed."""
    listing = [
        (file.relative_to(path.parent).as_posix(), content_hash(file))
        for path in paths
        for file in (sorted(path.rglob("*")) if path.is_dir() else [path])
        if file.is_file() and "__pycache__" not in file.parts
    ]
    return hashlib.sha256(json.dumps(listing).encode()).hexdigest()


@cache
def _overlap(first: str, second: str) -> bool:
    return PurePosixPath(first).is_relative_to(second) or PurePosixPath(second).is_relative_to(first)


def _stage(declared: Mapping[str, Any]) -> Stage:
    deps = declared.get("deps", [])
    outputs = [each for kind in ("outs", "metrics", "plots") for each in declared.get(kind, [])]
    code = [LIBRARY / dep.removeprefix(_LIBRARY_PREFIX) for dep in deps if dep.startswith(_LIBRARY_PREFIX)]
    return Stage(
        inputs=tuple(dep for dep in deps if not dep.startswith(_LIBRARY_PREFIX)),
        outputs=tuple(each if isinstance(each, str) else next(iter(each)) for each in outputs),
        code=code_hash(code),
    )
