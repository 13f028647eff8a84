"""What every stage starts with."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from docstrata.config.workspace import Workspace
from docstrata.system.console import command_line
from docstrata.system.restarting import restarting_without_kernels
from docstrata.system.runtime import process_rank, project_root
from stages.clock import run_start
from stages.hints import naming_settings
from stages.watchdog import stop_with_dvc

# Numba tries these in order. The first is for NUMBA_CACHE_DIR.
_KERNEL_LOCATORS = "UserProvidedCacheLocator,stages.kernels.ProjectLocator,UserWideCacheLocator"


@contextmanager
def stage(resumes: str | None = None) -> Iterator[Workspace]:
    """Yield the current folder's workspace, and end a user's mistake with one line.

    `resumes` names a step whose unfinished work is kept, under a key of its settings, inputs and code.
    """
    stop_with_dvc()
    if project_root().resolve() != Path.cwd():
        os.environ.setdefault("NUMBA_CACHE_LOCATOR_CLASSES", _KERNEL_LOCATORS)
    with command_line(), naming_settings(), restarting_without_kernels():
        work = Workspace(root=Path.cwd(), home=project_root(), started=run_start())
        if resumes is None or process_rank():
            yield work
            return
        from docstrata.steps.workflow.cache import PROJECT_CACHE, StepCache

        cache = StepCache(work.home / PROJECT_CACHE)
        with cache.resuming(work, resumes) as resumable:
            yield replace(resumable, vector_cache=cache.vectors)
