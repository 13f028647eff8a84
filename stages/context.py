"""What every stage starts with."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from docstrata.config.workspace import Workspace
from docstrata.system.console import command_line
from docstrata.system.runtime import process_rank, project_root
from stages.watchdog import stop_with_dvc


@contextmanager
def stage(resumes: str | None = None) -> Iterator[Workspace]:
    """`resumes` names a step whose unfinished work is kept, under a key of its settings, inputs and code."""
    stop_with_dvc()
    with command_line():
        work = Workspace(root=Path.cwd(), home=project_root())
        if resumes is None or process_rank():
            yield work
            return
        from docstrata.steps.workflow.cache import StepCache, resumable, waiting_lock

        entry = StepCache(work.home / ".docstrata-cache").entry(work, resumes)
        # Another experiment may be at the same step.
        with waiting_lock(Path(f"{entry}.lock"), resumes), resumable(work, Path(f"{entry}.state")) as own:
            yield own
