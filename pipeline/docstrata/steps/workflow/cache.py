"""Finished steps, stored by a hash of their plan, their inputs, their code and its packages' versions.

The cache holds the documents, so only its owner can read it. It never stops a run: after its first failure
it gives one warning, and the steps run as if there were none.
"""

import hashlib
import json
import logging
import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from docstrata.config.workspace import Workspace
from docstrata.steps.workflow.graph import stages
from docstrata.steps.workflow.locks import waiting_lock
from docstrata.system.errors import UserError
from docstrata.system.hardware import describe_hardware
from docstrata.system.privacy import FILE_MODE, FOLDER_MODE, make_private, private_folder
from docstrata.system.storage import content_hash, read_json, remove, remove_scratch, write_json

PROJECT_CACHE = ".docstrata-cache"  # at a project's root
RECORD = "record.json"
# Another version of one of these may give other outputs.
_PACKAGES = (
    "fasttext-community",
    "gensim",
    "numpy",
    "onnxruntime",
    "polars",
    "scikit-learn",
    "scipy",
    "spacy",
    "tokenizers",
    "torch",
    "transformers",
)

Step = Callable[[Workspace], None]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Record:
    """A record says what a step cost when it ran, and what it wrote."""

    key: str
    seconds: float
    hardware: str
    sha256: dict[str, str]  # of each output


def step_key(work: Workspace, step: str, options: Mapping[str, Any] | None = None) -> str:
    """Hash all that decides a step's outputs. Its inputs must be in the workspace.

    `options` are keywords for the step's `run`.
    """
    stage = stages()[step]
    inputs = {name: content_hash(work.root / name) for name in stage.inputs}
    described = json.dumps([stage.code, inputs, stage.outputs, options or {}, _versions()], sort_keys=True)
    return f"{step}-{hashlib.sha256(described.encode()).hexdigest()[:32]}"


class StepCache:
    """Each entry of the cache is a folder laid out like a workspace. Several processes can share a cache."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.is_usable = True
        with self.tolerating_failure():
            private_folder(self.folder)

    @property
    def vectors(self) -> Path | None:
        """The encoder keeps its vectors in this folder, which is None once the cache has failed."""
        return self.folder / "vectors" if self.is_usable else None

    def entry(self, work: Workspace, step: str, options: Mapping[str, Any] | None = None) -> Path:
        """Return the folder that holds, or would hold, this step's outputs."""
        return self.folder / step_key(work, step, options)

    def is_empty(self) -> bool:
        """Tell whether no step has finished here."""
        return not any(self.folder.glob(f"*/{RECORD}"))

    def clear(self) -> None:
        """Delete the finished and unfinished steps, which no other process may be using."""
        for step in stages():
            for folder in self.folder.glob(f"{step}-*"):
                shutil.rmtree(folder, ignore_errors=True)

    def give_up(self, error: BaseException) -> None:
        """Stop reading and writing entries, and warn the first time."""
        if self.is_usable:
            reason = getattr(error, "strerror", None) or error
            log.warning("cannot use the cache %s (%s), so the work goes on without it", self.folder, reason)
        self.is_usable = False

    @contextmanager
    def tolerating_failure(self) -> Iterator[None]:
        """Leave the block and give up the cache, if the block cannot use the cache's files."""
        try:
            yield
        except (OSError, UserError) as error:  # `system.storage` reports a full disk as a UserError
            self.give_up(error)

    @contextmanager
    def workspace(self) -> Iterator[Workspace | None]:
        """Yield an empty workspace on the cache's file system, so that links work, or None if that fails."""
        with ExitStack() as cleanup:
            work = None
            if self.is_usable:
                with self.tolerating_failure():
                    root = self._claim_slot(cleanup)
                    cleanup.callback(shutil.rmtree, root, ignore_errors=True)
                    remove(root)  # a killed run's
                    root.mkdir(FOLDER_MODE)
                    work = Workspace(root, Path.cwd())
            yield work

    def provide(
        self, work: Workspace, step: str, options: Mapping[str, Any], run: Step
    ) -> tuple[Record, bool]:
        """Put the step's outputs in the workspace, calling `run` if need be.

        Return the record of the run that made them, and whether they were reused.
        """
        entry = self.entry(work, step, options)
        with self._locked(entry, step):
            record = self._restore(entry, work, step)
            if record is not None:
                return record, True
            _remove_outputs(work, step)
            start = time.monotonic()
            with self._keeping_state(work, entry) as resumable:
                run(resumable)
            seconds = time.monotonic() - start
            # An option may leave some outputs unwritten.
            written = [name for name in stages()[step].outputs if (work.root / name).exists()]
            hashes = {name: content_hash(work.root / name) for name in written}
            record = Record(entry.name, seconds, describe_hardware(), hashes)
            if not self._store(record, work, entry):
                # The same work may be done again, and its time must then count again.
                record = replace(record, key=f"{step}-{uuid.uuid4().hex}")
        return record, False

    @contextmanager
    def resuming(self, work: Workspace, step: str) -> Iterator[Workspace]:
        """Yield the workspace with the step's unfinished work, for DVC, which stores the finished outputs."""
        entry = self.entry(work, step)
        with self._locked(entry, step), self._keeping_state(work, entry) as resumable:
            yield resumable

    def _claim_slot(self, cleanup: ExitStack) -> Path:
        """Lock the first workspace folder that no other process is using."""
        slot = 0
        while True:
            root = self.folder / f".docstrata-work-{slot}"
            with suppress(Timeout):
                cleanup.enter_context(FileLock(f"{root}.lock", mode=FILE_MODE).acquire(blocking=False))
                return root
            slot += 1

    @contextmanager
    def _locked(self, entry: Path, step: str) -> Iterator[None]:
        with ExitStack() as held:
            if self.is_usable:
                with self.tolerating_failure():
                    held.enter_context(waiting_lock(Path(f"{entry}.lock"), step))
            yield

    @contextmanager
    def _keeping_state(self, work: Workspace, entry: Path) -> Iterator[Workspace]:
        """Give the workspace a folder for shards and checkpoints, which goes when the block succeeds."""
        state = Path(f"{entry}.state")
        if self.is_usable:
            with self.tolerating_failure():
                state.mkdir(FOLDER_MODE, exist_ok=True)
                remove_scratch(state)
        if not self.is_usable:
            yield work
            return
        try:
            yield replace(work, state=state)
        except BaseException:
            with suppress(OSError):
                make_private(state)
                state.rmdir()  # only if nothing was kept
            raise
        shutil.rmtree(state, ignore_errors=True)

    def _restore(self, entry: Path, work: Workspace, step: str) -> Record | None:
        """Link a whole entry's outputs into the workspace, and return its record. Delete a damaged one."""
        if not self.is_usable:
            return None
        with self.tolerating_failure():
            if not entry.exists():
                return None
            record = _verified_record(entry)
            if record is None:
                remove(entry)
                log.warning("the stored result of %s is damaged, so the step runs again", step)
                return None
            _remove_outputs(work, step)
            for name in record.sha256:
                link(entry / name, work.root / name)
            return record
        return None

    def _store(self, record: Record, work: Workspace, entry: Path) -> bool:
        """Make the entry, which gets its name only when it is whole. Tell whether that succeeded."""
        if not self.is_usable:
            return False
        scratch = Path(f"{entry}.partial")
        with self.tolerating_failure():
            remove(scratch)
            scratch.mkdir(FOLDER_MODE)
            for name in record.sha256:
                link(work.root / name, scratch / name)
            write_json(scratch / RECORD, asdict(record))
            make_private(scratch)
            scratch.rename(entry)
        shutil.rmtree(scratch, ignore_errors=True)
        return self.is_usable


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


@cache
def _versions() -> dict[str, str]:
    versions = {}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions


def _remove_outputs(work: Workspace, step: str) -> None:
    """An old output may be a link into the cache, which a step must not write through."""
    for name in stages()[step].outputs:
        remove(work.root / name)
    work.plots.mkdir(parents=True, exist_ok=True)


def _verified_record(entry: Path) -> Record | None:
    try:
        record = Record(**read_json(entry / RECORD))
        is_whole = all(content_hash(entry / name) == digest for name, digest in record.sha256.items())
    except (OSError, ValueError, TypeError, AttributeError):
        return None
    if is_whole and record.sha256:
        return record
    return None
