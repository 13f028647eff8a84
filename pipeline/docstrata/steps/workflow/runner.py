"""Run steps in one workspace, in dvc.yaml's order, through a step cache if there is one."""

import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from docstrata.config.sections import Settings
from docstrata.config.workspace import Workspace
from docstrata.steps import fetch, plan
from docstrata.steps.workflow.cache import Record, StepCache
from docstrata.steps.workflow.graph import steps_for
from docstrata.system.errors import UserError

log = logging.getLogger(__name__)


class Runner:
    def __init__(self, work: Workspace, cache: StepCache | None) -> None:
        self.work, self.cache = work, cache
        self.finished: set[str] = set()
        self.records: dict[str, Record] = {}  # by step; empty without a cache

    def run(self, target: str, **options: Any) -> None:
        """Run `target`, with these keywords, after the unfinished steps that it needs."""
        steps = [step for step in steps_for(target) if step not in self.finished]
        # Load them all now, while the files are still those that the keys describe.
        modules = {step: import_module(f"docstrata.steps.{step}") for step in steps}
        reused = []
        for step, module in modules.items():
            if step == "budget":  # its input comes from a stage that always runs, which the graph leaves out
                fetch.run(self.work)
            own = options if step == target else {}
            run = partial(module.run, **own)
            if self.cache is None:
                run(self.work)
            else:
                self.records[step], stored = self.cache.provide(self.work, step, own, run)
                reused += [step] * stored
            self.finished.add(step)
        if reused:
            log.info("reused from the cache: %s", ", ".join(reused))


@contextmanager
def open_runner(settings: Settings, cache: StepCache | None = None) -> Iterator[Runner]:
    """In a new workspace that holds the plan, and lasts as long as the block."""
    with cache.workspace() if cache else _temporary_workspace() as work:
        plan.run(work, settings, track_files=cache is not None)
        yield Runner(work, cache)


def reads_a_stream(settings: Settings) -> bool:
    """Standard input or a pipe can be read only once, so it cannot be hashed for a key."""
    paths = map(Path, filter(None, (settings.data.path, settings.data.extra_text, settings.embed.path)))
    return any(path == Path("-") or path.is_fifo() or path.is_char_device() for path in paths)


def require_writable(out: Path, settings: Settings) -> None:
    """Find out now, not after training, whether results can be written there."""
    if settings.data.path and out.resolve().is_relative_to(Path(settings.data.path).resolve()):
        raise UserError(
            f"{out} is inside the documents' folder, where it would pass for a class; choose another"
        )
    nearest = next(folder for folder in (out, *out.absolute().parents) if folder.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise UserError(f"cannot write {out}, since {nearest} is not a writable folder; choose another")


@contextmanager
def _temporary_workspace() -> Iterator[Workspace]:
    with tempfile.TemporaryDirectory(prefix="docstrata-") as folder:
        yield Workspace(Path(folder), Path.cwd())
