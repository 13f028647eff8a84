"""List a project's runs, with their resolved settings and their scores."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from docstrata.config.resolve import flatten
from docstrata.config.sections import Overrides
from docstrata.steps.workflow.project.commands import dvc, git_or_none
from docstrata.steps.workflow.project.revisions import SHORT_HASH, WORKSPACE
from docstrata.system.errors import UserError

FINISHED = "finished"
NOT_RUN = "not run"  # its params.yaml was changed after its last run
_RECORD = "metrics/settings.json"


@dataclass(frozen=True)
class Run:
    """A run is an experiment, a commit or the workspace."""

    name: str
    commit: str | None
    state: str
    asked: Overrides  # the values in its params.yaml
    resolved: Overrides = field(default_factory=dict)  # empty if it has not recorded them
    members: list[str] = field(default_factory=list)
    code: str | None = None  # a hash of the library files that its stages ran
    scores: dict[str, float] = field(default_factory=dict)


def list_runs(project: Path, all_commits: bool = False) -> list[Run]:
    """List the current commit and its experiments, and the workspace if it holds yet another run."""
    if git_or_none(project, "rev-parse", "HEAD") is None:
        raise UserError(f"{project} has no git commit, so it has no experiments; try `dvc metrics show`")
    options = ["--all-commits"] if all_commits else []
    workspace, *commits = json.loads(dvc(project, "exp", "show", "--json", *options))
    runs = [run for commit in commits for run in _runs_of_commit(project, commit)]
    current = _read_run(project, WORKSPACE, workspace)
    if current.state == FINISHED and not any(_has_same_results(current, run) for run in runs):
        runs.insert(0, current)
    return _with_distinct_names(runs)


def _runs_of_commit(project: Path, commit: Any) -> Iterator[Run]:
    baseline = _read_run(project, commit["name"] or commit["rev"][:SHORT_HASH], commit)
    if baseline.state == FINISHED:
        yield baseline
    for experiment in commit["experiments"] or []:
        shown = experiment["revs"][0]
        name = experiment["name"] or shown["name"] or shown["rev"][:SHORT_HASH]
        state = (experiment["executor"] or {}).get("state", "success")
        if state == "success":
            yield _read_run(project, name, shown)
        else:  # queued, running or failed, so any scores are those of the commit that it started from
            yield Run(name, None, state, _asked(shown))


def _read_run(project: Path, name: str, shown: Any) -> Run:
    """`shown` is what `dvc exp show` says of it."""
    commit = None if shown["rev"] == WORKSPACE else shown["rev"]
    run = Run(name, commit, NOT_RUN, _asked(shown))
    scores = _contents(shown, "metrics", "metrics/test.json")
    record = _read_record(project, commit)
    if record is None:  # an earlier release recorded none
        return replace(run, state=FINISHED, scores=scores, code=_code(shown)) if scores else run
    if record["asked"] != run.asked:
        return run
    return replace(
        run,
        state=FINISHED,
        resolved=record["resolved"],
        members=record["members"],
        code=_code(shown),
        scores=scores,
    )


def _read_record(project: Path, commit: str | None) -> Any:
    if commit is not None:
        text = git_or_none(project, "show", f"{commit}:./{_RECORD}")
    elif (project / _RECORD).exists():
        text = (project / _RECORD).read_text(encoding="utf-8")
    else:
        text = None
    return json.loads(text) if text else None


def _contents(shown: Any, kind: str, file: str) -> dict[str, Any]:
    """A file that DVC could not read has no contents."""
    files = (shown["data"] or {}).get(kind) or {}
    return files.get(file, {}).get("data") or {}


def _asked(shown: Any) -> Overrides:
    params = _contents(shown, "params", "params.yaml")
    sections = {name: keys for name, keys in params.items() if isinstance(keys, dict)}
    return {key: value for key, value in flatten(sections).items() if value is not None}


def _code(shown: Any) -> str:
    dependencies = shown["data"]["deps"]
    hashes = {path: file["hash"] for path, file in dependencies.items() if path.startswith("pipeline/")}
    return hashlib.sha256(json.dumps(hashes, sort_keys=True).encode()).hexdigest()


def _has_same_results(first: Run, second: Run) -> bool:
    return replace(first, name=second.name, commit=second.commit) == second


def _with_distinct_names(runs: list[Run]) -> list[Run]:
    """Several commits may each have an experiment of one name, and `compare` then takes the hash."""
    names = [run.name for run in runs]
    return [
        replace(run, name=f"{run.name} ({run.commit[:SHORT_HASH]})")
        if run.commit and names.count(run.name) > 1
        else run
        for run in runs
    ]
