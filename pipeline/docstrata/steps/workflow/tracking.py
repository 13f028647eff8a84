"""MLflow. `train` logs live; `report` finds that run by its model's hash, or else rebuilds it."""

import logging
import os
import re
import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from filelock import FileLock

from docstrata.config.resolve import flatten
from docstrata.config.workspace import Workspace
from docstrata.corpus.parts import stored_target
from docstrata.steps.workflow.logged_model import log_model
from docstrata.system.errors import UserError
from docstrata.system.runtime import process_rank
from docstrata.system.storage import content_hash, read_json, write_bytes
from docstrata.targets import TARGETS
from docstrata.targets.evaluation.metrics import Metric

EXPERIMENT = "docstrata"
MODEL_TAG, RESULTS_TAG = "docstrata.model_sha256", "docstrata.results_sha256"
SWEEP_TAG = "docstrata.sweep"
# The packages of MLflow's drivers, where a package is not named as its module is.
_DRIVERS = {
    "azure": "azure-storage-blob azure-identity",
    "botocore": "boto3",
    "google": "google-cloud-storage",
    "MySQLdb": "mysqlclient",
    "psycopg": "psycopg[binary]",
    "psycopg2": "psycopg2-binary",
}

log = logging.getLogger(__name__)


def tracking_uri(home: Path) -> str:
    """A relative database lies at `home`, since DVC deletes an experiment's own folder."""
    uri = os.environ.get("MLFLOW_TRACKING_URI") or "sqlite:///mlflow.db"
    local = re.fullmatch(r"sqlite:///(?!:memory:|file:)(.+)", uri)
    return f"sqlite:///{(home / local[1]).as_posix()}" if local else uri


def database_file(home: Path) -> Path | None:
    local = re.match(r"sqlite:///([^?]+)", tracking_uri(home))
    return Path(local[1]) if local else None


def experiment_name() -> str:
    return os.environ.get("MLFLOW_EXPERIMENT_NAME") or EXPERIMENT


def without_password(text: str) -> str:
    return re.sub(r"(?i)\b(password|pwd)(=|%3D)[^&\s]+", r"\1\2***", re.sub(r"://\S*@", "://", text))


def open_client(home: Path) -> Any:
    _configure()
    import mlflow

    client = mlflow.MlflowClient(tracking_uri(home))
    if (database := database_file(home)) and database.is_file():
        _follow_move(database, home / "mlartifacts")
    return client


def _follow_move(database: Path, artifacts: Path) -> None:
    """MLflow stores absolute addresses, and has no call that changes them when a project moves."""
    from mlflow.utils.file_utils import local_file_uri_to_path

    def is_ours(place: str, run: str | None) -> bool:
        # Projects may share a database. An address is this one's if its runs are here, or its project gone.
        if run and (artifacts / run).is_dir():
            return True
        return database.parent == artifacts.parent and not Path(local_file_uri_to_path(place)).parent.exists()

    new = artifacts.as_uri()
    with closing(sqlite3.connect(database, timeout=60)) as store, store:
        places = store.execute(
            "SELECT artifact_location, run_uuid FROM experiments LEFT JOIN runs USING (experiment_id) "
            "WHERE artifact_location LIKE 'file:%/mlartifacts' AND artifact_location != ?",
            [new],
        )
        for old in {place for place, run in places if is_ours(place, run)}:
            for table, column in (
                ("experiments", "artifact_location"),
                ("runs", "artifact_uri"),
                ("logged_models", "artifact_location"),
                ("model_versions", "source"),
                ("model_versions", "storage_location"),
            ):
                store.execute(f"UPDATE {table} SET {column} = replace({column}, ?, ?)", [old, new])


def _configure() -> None:
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "ERROR")
    # By default MLflow would try a dead server for minutes.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "30")


class Tracker:
    def __init__(self, home: Path) -> None:
        """The database and the artifacts stay at `home`, since DVC deletes an experiment's own folder."""
        _configure()
        import mlflow

        uri = tracking_uri(home)
        mlflow.set_tracking_uri(uri)
        # Two processes that create the database together crash one of them.
        self._lock = FileLock(home / "mlflow.db.lock")
        with self._lock:
            self.client = open_client(home)
            name = experiment_name()
            if (experiment := self.client.get_experiment_by_name(name)) is None:
                artifacts = (home / "mlartifacts").as_uri() if uri.startswith("sqlite:") else None
                experiment = self.client.get_experiment(self.client.create_experiment(name, artifacts))
            elif experiment.lifecycle_stage == "deleted":
                log.warning("restoring the deleted MLflow experiment %r, to log this run in it", name)
                self.client.restore_experiment(experiment.experiment_id)
        self.experiment = experiment.experiment_id

    def start(self, params: Mapping[str, str]) -> str:
        name = os.environ.get("DVC_EXP_NAME") or params["model.name"]
        # DVC names a sweep's experiments NAME-1, NAME-2 and so on.
        numbered = re.fullmatch(r"([\w.-]+)-\d+", os.environ.get("DVC_EXP_NAME", ""))
        tags = {"mlflow.parentRunId": self._sweep(numbered[1])} if numbered else {}
        run = self.client.create_run(self.experiment, tags=tags, run_name=name).info.run_id
        self.log_params(run, params)
        return run

    def reopen(self, note: Path) -> str | None:
        """The run whose id is in the file, if there is such a file and this experiment still has the run."""
        if not note.exists() or not re.fullmatch(r"\w+", run := note.read_text(errors="replace")):
            return None
        if not self.client.search_runs([self.experiment], f"attributes.run_id = '{run}'"):
            return None
        self.client.update_run(run, "RUNNING")
        return run

    def _sweep(self, name: str) -> str:
        """The id of the empty run under which MLflow nests a sweep's runs."""
        with self._lock:
            for found in self.client.search_runs([self.experiment], f"tags.`{SWEEP_TAG}` = '{name}'"):
                return found.info.run_id
            run = self.client.create_run(self.experiment, tags={SWEEP_TAG: name}, run_name=name).info.run_id
            self.client.set_terminated(run)
            return run

    def log_params(self, run: str, params: Mapping[str, str]) -> None:
        from mlflow.entities import Param

        self.client.log_batch(run, params=[Param(*pair) for pair in params.items()])

    def log_metrics(self, run: str, metrics: Mapping[str, float], step: int = 0) -> None:
        from mlflow.entities import Metric as Point

        now = round(1000 * time.time())
        self.client.log_batch(run, [Point(name, value, now, step) for name, value in metrics.items()])

    def log_epoch(self, run: str, epoch: Mapping[str, Any]) -> None:
        metrics = {name: value for name, value in epoch.items() if name != "epoch"}
        self.log_metrics(run, metrics, epoch["epoch"])


@contextmanager
def live_run(work: Workspace) -> Iterator[Callable[[Any], None]]:
    """Yield the training loop's callback. If MLflow fails, training goes on; `complete_run` mends the run."""
    note = work.state / "mlflow-run" if work.state else None
    tracker, run, status = None, None, "FAILED"

    def attempt(action: Callable[[Tracker, str], Any]) -> None:
        nonlocal tracker
        if tracker is not None and run is not None:
            working, tracker = tracker, None
            with _tolerating_outage():
                action(working, run)
                tracker = working

    if not process_rank():
        with _tolerating_outage():
            tracker = Tracker(work.home)
            # Training that goes on from a checkpoint goes on in the same run.
            run = (note and tracker.reopen(note)) or tracker.start(_params(work, "train"))
            if note:
                write_bytes(note, run.encode())

    def on_epoch(epoch: Any) -> None:
        named = {_metric(work).renamed(name): value for name, value in asdict(epoch).items()}
        attempt(lambda tracker, run: tracker.log_epoch(run, named))

    try:
        yield on_epoch
        status, model = "FINISHED", content_hash(work.model) if run else ""
        attempt(lambda tracker, run: tracker.client.set_tag(run, MODEL_TAG, model))
    finally:
        attempt(lambda tracker, run: tracker.client.set_terminated(run, status))
    if run is not None and tracker is None:
        write_bytes(_unfinished_run_file(work, model), run.encode())


def try_to_complete_run(work: Workspace) -> str | None:
    with _tolerating_outage():
        return complete_run(work)
    return None


class StoreError(UserError):
    """MLflow's store cannot be reached or used."""


@contextmanager
def failing_in_one_line() -> Iterator[None]:
    _configure()
    from mlflow.exceptions import MlflowException
    from mlflow.tracking.registry import UnsupportedModelRegistryStoreURIException
    from requests import RequestException
    from sqlalchemy.exc import SQLAlchemyError

    try:
        yield
    except ModuleNotFoundError as error:
        module = str(error.name).partition(".")[0]
        raise StoreError(f"MLflow lacks a driver: install {_DRIVERS.get(module, module)}") from None
    except UnsupportedModelRegistryStoreURIException:
        raise StoreError(
            "MLFLOW_TRACKING_URI must be an http, sqlite, postgresql, mysql or mssql address"
        ) from None
    except (MlflowException, RequestException, SQLAlchemyError, sqlite3.Error) as error:
        raise StoreError(f"MLflow failed ({' '.join(without_password(str(error)).split())[:150]})") from None


@contextmanager
def _tolerating_outage() -> Iterator[None]:
    try:
        with failing_in_one_line():
            yield
    except StoreError as error:
        log.warning("%s; the next `dvc repro` that reaches it logs this run", error)


def _unfinished_run_file(work: Workspace, model: str) -> Path:
    """It names the run that was logging this model when the server went away."""
    return work.home / ".docstrata-cache" / f"mlflow-run-{model}"


def complete_run(work: Workspace) -> str:
    """The id of the run that now holds the workspace's results. A second call adds nothing."""
    tracker, params = Tracker(work.home), _params(work, "report")
    is_tested = (work.data / "report.html").exists()  # a run with no test documents has no report
    model, results = (
        content_hash(work.model),
        content_hash(work.data / ("report.html" if is_tested else "history.json")),
    )
    if unfinished := tracker.reopen(_unfinished_run_file(work, model)):
        tracker.client.set_tag(unfinished, MODEL_TAG, model)
        _unfinished_run_file(work, model).unlink()
    for found in tracker.client.search_runs([tracker.experiment], f"tags.`{MODEL_TAG}` = '{model}'"):
        same_results = found.data.tags.get(RESULTS_TAG, results) == results
        if same_results and found.data.params.items() <= params.items():
            run = found.info.run_id
            if RESULTS_TAG in found.data.tags:
                return run
            tracker.log_params(run, params)
            break
    else:
        # The model came from DVC's cache, or MLflow was down, so nothing was logged while it trained.
        run = tracker.start(params)
        tracker.client.set_tag(run, MODEL_TAG, model)

    logged = {point.step for point in tracker.client.get_metric_history(run, "train_loss")}
    for epoch in read_json(work.data / "history.json")["epochs"]:
        if epoch["epoch"] not in logged:
            tracker.log_epoch(run, epoch)
    if is_tested:
        tracker.log_metrics(run, _test_metrics(work))
        tracker.client.log_artifacts(run, str(work.plots), "plots")
        for file in (work.data / "report.html", work.metrics / "test.json", work.metrics / "scores.json"):
            tracker.client.log_artifact(run, str(file))
    tracker.client.log_artifact(run, str(work.metrics / "data.json"))
    log_model(run, work.model)
    tracker.client.set_tag(run, RESULTS_TAG, results)
    return run


def _params(work: Workspace, step: str) -> dict[str, str]:
    return {key: str(value) for key, value in flatten(work.planned(step)).items()}


def _metric(work: Workspace) -> Metric:
    return TARGETS[stored_target(work.table("split"))].metric


def _test_metrics(work: Workspace) -> dict[str, float]:
    headline = read_json(work.metrics / "test.json")
    del headline[validated := f"validation_{_metric(work).key}"]  # that name is the curve's
    metrics = {name if name == "best_epoch" else f"test_{name}": value for name, value in headline.items()}
    history, scores = read_json(work.data / "history.json"), read_json(work.metrics / "scores.json")
    for index, (label, row) in enumerate(next(iter(scores.values())).get("classes", {}).items()):
        # MLflow refuses names such as C++. The index keeps cleaned names apart.
        name = re.sub(r"[^\w-]", "_", label)[:100]
        metrics[f"test_f1/{name}" if name == label else f"test_f1/{name}.{index}"] = row["f1"]
    return metrics | {f"best_{validated}": history["best"][validated]}
