"""What every stage starts with."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from docstrata.console import command_line
from docstrata.errors import UserError
from docstrata.runtime import process_rank, project_root
from docstrata.workspace import Workspace


@contextmanager
def stage(resumes: str | None = None) -> Iterator[Workspace]:
    """`resumes` names a step whose unfinished work is kept, under a key of its settings, inputs and code."""
    with command_line():
        work = Workspace(root=Path.cwd(), home=project_root())
        if resumes is None or process_rank():
            yield work
            return
        from docstrata.step_cache import StepCache, resumable, waiting_lock

        parent, entry = os.getppid(), StepCache(work.home / ".docstrata-cache").entry(work, resumes)
        # A stage outlives a killed DVC, and may still be at work here.
        with waiting_lock(Path(f"{entry}.lock"), resumes), resumable(work, Path(f"{entry}.state")) as own:
            yield own
            # The state then stays, so that the next run has only to write the outputs.
            if "DVC_ROOT" in os.environ and os.getppid() != parent:
                raise UserError(f"DVC has stopped, and cannot record {resumes}; run it again")
