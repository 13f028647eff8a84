"""Log the learning curves while a model trains. If MLflow fails, training goes on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from docstrata.config.workspace import Workspace
from docstrata.corpus.parts import stored_target
from docstrata.steps.workflow.cache import PROJECT_CACHE
from docstrata.steps.workflow.tracking.failures import tolerating_outage
from docstrata.steps.workflow.tracking.tracker import MODEL_TAG, Tracker, planned_params
from docstrata.system.privacy import make_private, private_folder
from docstrata.system.runtime import process_rank
from docstrata.system.storage import content_hash
from docstrata.targets import TARGETS


@contextmanager
def live_run(work: Workspace) -> Iterator[Callable[[Any], None]]:
    """Yield the training loop's callback for each epoch. The run ends with the block."""
    live = _LiveRun(work)
    if not process_rank():
        live.start()
    try:
        yield live.log_epoch
    except BaseException:
        live.fail()
        raise
    live.finish()


def unfinished_run_file(work: Workspace, model_hash: str) -> Path:
    """Return the file that names the run that was logging this model when the store went away."""
    return work.home / PROJECT_CACHE / f"mlflow-run-{model_hash}"


class _LiveRun:
    """After the store's first failure it sends nothing more, so that training never waits for it again."""

    def __init__(self, work: Workspace) -> None:
        self.work = work
        self.run = ""  # the id, once there is one
        self.is_connected = False

    def start(self) -> None:
        with tolerating_outage():
            self.tracker = Tracker(self.work.home)
            self.run = self._resume_or_start()
            self.is_connected = True

    def log_epoch(self, epoch: Any) -> None:
        metric = TARGETS[stored_target(self.work.table("split"))].metric
        figures = epoch.figures(metric)
        self._attempt(lambda: self.tracker.log_epoch(self.run, figures))

    def fail(self) -> None:
        self._attempt(lambda: self.tracker.client.set_terminated(self.run, "FAILED"))

    def finish(self) -> None:
        if not self.run:
            return
        model_hash = content_hash(self.work.model)
        self._attempt(lambda: self.tracker.client.set_tag(self.run, MODEL_TAG, model_hash))
        self._attempt(lambda: self.tracker.client.set_terminated(self.run, "FINISHED"))
        if not self.is_connected:
            _keep_id(self.run, unfinished_run_file(self.work, model_hash))

    def _resume_or_start(self) -> str:
        """Training that goes on from a checkpoint goes on in the same run."""
        params = planned_params(self.work, "train")
        if self.work.state is None:
            return self.tracker.start(params, self.work.started)
        id_file = self.work.state / "mlflow-run"
        run = self.tracker.reopen(id_file) or self.tracker.start(params, self.work.started)
        _keep_id(run, id_file)
        return run

    def _attempt(self, request: Callable[[], None]) -> None:
        if not self.is_connected:
            return
        self.is_connected = False
        with tolerating_outage():
            request()
            self.is_connected = True


def _keep_id(run: str, id_file: Path) -> None:
    # Without the file, the results go to a new run, and nothing is lost.
    with suppress(OSError):
        private_folder(id_file.parent)
        id_file.write_text(run)
        make_private(id_file)
