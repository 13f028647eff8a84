"""Find an experiment or a commit by its name, and fetch one of its outputs."""

from difflib import get_close_matches
from pathlib import Path

from docstrata.steps.workflow.project.commands import dvc, find_project, git_or_none
from docstrata.system.errors import UserError

WORKSPACE = "workspace"  # DVC's name for the project's files as they are now
SHORT_HASH = 7  # digits


def fetch_output(name: str, output: str, copy: Path) -> Path | None:
    """Return the path of the named run's output, which may be made at `copy`, or None outside a project."""
    project = find_project()
    if project is None:
        return None
    if name == WORKSPACE:
        return project / output
    commit = _find_commit(project, name)
    try:
        dvc(project, "get", ".", output, "--rev", commit, "--out", str(copy))
    except UserError as error:
        raise UserError(
            f"{name} has no {output} here; run it, or fetch its outputs with `dvc pull` or `dvc exp pull`"
        ) from error
    return copy


def _find_commit(project: Path, name: str) -> str:
    """An experiment on the current commit comes first, since each commit may have one of that name."""
    experiments = _experiments(project)
    by_baseline = experiments.get(name, {})
    head = git_or_none(project, "rev-parse", "HEAD")
    if head in by_baseline:
        return by_baseline[head]
    if len(by_baseline) > 1:
        hashes = ", ".join(commit[:SHORT_HASH] for commit in by_baseline.values())
        raise UserError(f"several earlier commits have an experiment {name}; give one of {hashes}")
    if by_baseline:
        return next(iter(by_baseline.values()))
    commit = git_or_none(project, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
    if commit is not None:
        return commit
    close = get_close_matches(name, experiments, n=1)
    cure = f"did you mean {close[0]}?" if close else "`docstrata experiments` lists the experiments"
    raise UserError(f"there is no model, table of predictions or finished experiment {name}; {cure}")


def _experiments(project: Path) -> dict[str, dict[str, str]]:
    """Return each finished experiment's commit, by its name and then by the commit that it started from."""
    listing = git_or_none(project, "for-each-ref", "--format=%(objectname) %(refname)", "refs/exps")
    experiments: dict[str, dict[str, str]] = {}
    for line in (listing or "").splitlines():
        commit, reference = line.split()
        # An experiment is refs/exps/AB/CDEF.../NAME. The queue's own references are shorter.
        match reference.split("/", 4):
            case [_, _, start, rest, name] if len(start) == 2:
                experiments.setdefault(name, {})[start + rest] = commit
    return experiments
