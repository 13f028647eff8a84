"""What every stage starts with."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from docstrata.config.workspace import Workspace
from docstrata.system.console import command_line
from docstrata.system.restarting import restarting_without_kernels
from docstrata.system.runtime import process_rank, project_root
from stages.watchdog import stop_with_dvc


@contextmanager
def stage(resumes: str | None = None) -> Iterator[Workspace]:
    """Yield the current folder's workspace, and end a user's mistake with one line.

    `resumes` names a step whose unfinished work is kept, under a key of its settings, inputs and code.
    """
    stop_with_dvc()
    with command_line(), restarting_without_kernels():
        work = Workspace(root=Path.cwd(), home=project_root())
        if resumes is None or process_rank():
            yield work
            return
        from docstrata.steps.workflow.cache import PROJECT_CACHE, StepCache

        cache = StepCache(work.home / PROJECT_CACHE)
        with cache.resuming(work, resumes) as resumable:
            yield replace(resumable, vector_cache=cache.vectors)
