"""Finished steps, stored by a hash of their plan, their inputs and their code."""

import hashlib
import json
import logging
import os
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from docstrata.config.workspace import Workspace
from docstrata.steps.workflow.graph import stages
from docstrata.system.hardware import describe_hardware
from docstrata.system.storage import content_hash, read_json, remove, remove_scratch, write_json

RECORD = "record.json"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Record:
    """Of the run that made an entry."""

    key: str
    seconds: float
    hardware: str
    sha256: dict[str, str]  # of each output


def step_key(work: Workspace, step: str, options: Mapping[str, Any] | None = None) -> str:
    """The step's inputs must be in the workspace. `options` are keywords for its `run`."""
    stage = stages()[step]
    inputs = {name: content_hash(work.root / name) for name in stage.inputs}
    described = json.dumps([stage.code, inputs, stage.outputs, options or {}], sort_keys=True)
    return f"{step}-{hashlib.sha256(described.encode()).hexdigest()[:32]}"


class StepCache:
    """Several processes can share one. An entry is a folder laid out like a workspace."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        if not folder.exists():
            folder.mkdir(parents=True, exist_ok=True)
            (folder / ".gitignore").write_text("*\n")  # entries quote the documents

    def entry(self, work: Workspace, step: str, options: Mapping[str, Any] | None = None) -> Path:
        return self.folder / step_key(work, step, options)

    def is_empty(self) -> bool:
        return not any(self.folder.glob(f"*/{RECORD}"))

    @contextmanager
    def workspace(self) -> Iterator[Workspace]:
        """An empty one on the cache's file system, so that links work. It replaces a killed run's."""
        for slot in count():
            root = self.folder / f".docstrata-work-{slot}"
            try:
                held = FileLock(f"{root}.lock").acquire(blocking=False)
            except Timeout:
                continue
            with held:
                remove(root)
                try:
                    yield Workspace(root, Path.cwd())
                finally:
                    remove(root)
            return

    def provide(
        self, work: Workspace, step: str, options: Mapping[str, Any], run: Callable[[Workspace], None]
    ) -> tuple[Record, bool]:
        """Put the step's outputs in the workspace, calling `run` if need be. True if they were reused."""
        entry, outputs = self.entry(work, step, options), stages()[step].outputs
        # An old output may be a link into the cache, which a step must not write through.
        for name in outputs:
            remove(work.root / name)
        work.plots.mkdir(parents=True, exist_ok=True)
        with waiting_lock(Path(f"{entry}.lock"), step):
            if record := _verified_record(entry):
                for name in record.sha256:
                    link(entry / name, work.root / name)
                return record, True
            if entry.exists():
                log.warning("the stored result of %s is damaged, so the step runs again", step)
                remove(entry)
            start = time.monotonic()
            with resumable(work, Path(f"{entry}.state")) as own:
                run(own)
            seconds = time.monotonic() - start
            # An option may leave some outputs unwritten.
            written = {
                name: content_hash(work.root / name) for name in outputs if (work.root / name).exists()
            }
            record = Record(entry.name, seconds, describe_hardware(), written)
            scratch = Path(f"{entry}.partial")
            remove(scratch)
            for name in written:
                link(work.root / name, scratch / name)
            write_json(scratch / RECORD, asdict(record))
            scratch.rename(entry)
        return record, False


@contextmanager
def resumable(work: Workspace, state: Path) -> Iterator[Workspace]:
    """The workspace, with a folder for a step's unfinished work, which goes when the block succeeds."""
    state.mkdir(parents=True, exist_ok=True)
    remove_scratch(state)
    try:
        yield replace(work, state=state)
    except BaseException:
        if not any(state.iterdir()):
            state.rmdir()
        raise
    remove(state)


@contextmanager
def waiting_lock(path: Path, task: str) -> Iterator[None]:
    lock = FileLock(path)
    try:
        held = lock.acquire(timeout=2)
    except Timeout:
        log.info("%s: waiting for another process that is doing the same", task)
        held = lock.acquire(poll_interval=0.5)
    with held:
        yield


def link(source: Path, target: Path) -> None:
    """Hard-link a file, or a folder's files. Copy where the file system cannot link."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        target.mkdir(exist_ok=True)
        for child in source.iterdir():
            link(child, target / child.name)
        return
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


def _verified_record(entry: Path) -> Record | None:
    try:
        record = Record(**read_json(entry / RECORD))
        whole = all(content_hash(entry / name) == digest for name, digest in record.sha256.items())
    except (OSError, ValueError, TypeError, AttributeError):
        return None
    return record if whole and record.sha256 else None
