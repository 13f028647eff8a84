"""One experiment in one store, written through MLflow's client, so that no global setting changes."""

import logging
import os
import re
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from filelock import FileLock

from docstrata.config.resolve import flatten
from docstrata.config.workspace import Workspace
from docstrata.steps.workflow.tracking.store import artifact_location, experiment_name, open_client

MODEL_TAG = "docstrata.model_sha256"
RESULTS_TAG = "docstrata.results_sha256"
SWEEP_TAG = "docstrata.sweep"
PARENT_TAG = "mlflow.parentRunId"

log = logging.getLogger(__name__)


class Tracker:
    """A tracker starts, finds and fills the runs of one experiment."""

    def __init__(self, home: Path, follow_caller: bool = False) -> None:
        """Open the project's experiment, or with `follow_caller` the one that this program has chosen."""
        self.parent: str | None = None  # the run under which new runs are nested
        # Two processes that create the database together crash one of them.
        self._lock = FileLock(home / "mlflow.db.lock")
        if follow_caller and self._open_callers_experiment():
            return
        with self._lock:
            self.client = open_client(home)
            self.experiment = self._project_experiment(home)

    def start(self, params: Mapping[str, str], started: float | None = None) -> str:
        """Start a run with these settings, named after DVC's experiment or the model, and return its id.

        `started` dates it back to when its work began.
        """
        dvc_name = dvc_experiment()
        # DVC names a sweep's experiments NAME-1, NAME-2 and so on.
        sweep = re.fullmatch(r"([\w.-]+)-\d+", dvc_name)
        tags = {}
        if self.parent:
            tags[PARENT_TAG] = self.parent
        elif sweep:
            tags[PARENT_TAG] = self._sweep_run(sweep[1])
        name = dvc_name or params["model.name"]
        start_time = milliseconds(started or time.time())
        run = self.client.create_run(self.experiment, start_time, tags, name).info.run_id
        self.log_params(run, params)
        return run

    def reopen(self, id_file: Path) -> str | None:
        """Resume the run whose id is in the file. Return None if the file or the run is gone."""
        try:
            run = id_file.read_text(errors="replace")
        except OSError:
            return None
        if not re.fullmatch(r"\w+", run):
            return None
        if not self.client.search_runs([self.experiment], f"attributes.run_id = '{run}'"):
            return None
        self.client.update_run(run, "RUNNING")
        return run

    def tagged(self, tag: str, value: str) -> list[Any]:
        """Return the experiment's runs whose tag has this value, the newest first."""
        return self.client.search_runs([self.experiment], f"tags.`{tag}` = '{value}'")

    def log_params(self, run: str, params: Mapping[str, str]) -> None:
        """Log settings in one request."""
        from mlflow.entities import Param

        self.client.log_batch(run, params=[Param(name, value) for name, value in params.items()])

    def log_epoch(self, run: str, epoch: Mapping[str, Any]) -> None:
        """Add a point to each learning curve."""
        from mlflow.entities import Metric

        now = milliseconds(time.time())
        points = [
            Metric(_curve_name(name), value, now, epoch["epoch"])
            for name, value in epoch.items()
            if name != "epoch"
        ]
        self.client.log_batch(run, points)

    def log_scores(self, run: str, scores: Mapping[str, float], model_id: str | None = None) -> None:
        """Log the finished model's scores, and show them on the logged model too if its id is given."""
        from mlflow.entities import Metric

        # With one time for all, a score that is logged again stays a single point.
        started = self.client.get_run(run).info.start_time
        points = [Metric(name, value, started, 0, model_id=model_id) for name, value in scores.items()]
        self.client.log_batch(run, points)

    def _open_callers_experiment(self) -> bool:
        """Use the active run's experiment, or that of `mlflow.set_experiment`. Tell whether there is one."""
        import mlflow

        experiment = os.environ.get("MLFLOW_EXPERIMENT_ID")  # where `set_experiment` records its choice
        active_run = mlflow.active_run()
        if active_run is not None:
            self.parent = active_run.info.run_id
            experiment = active_run.info.experiment_id
        if not experiment:
            return False
        self.client = mlflow.MlflowClient()
        self.experiment = experiment
        return True

    def _project_experiment(self, home: Path) -> str:
        name = experiment_name()
        experiment = self.client.get_experiment_by_name(name)
        if experiment is None:
            return self.client.create_experiment(name, artifact_location(home))
        if experiment.lifecycle_stage == "deleted":
            log.warning("restoring the deleted MLflow experiment %r, to log this run in it", name)
            self.client.restore_experiment(experiment.experiment_id)
        return experiment.experiment_id

    def _sweep_run(self, name: str) -> str:
        """Return the id of the empty run under which MLflow nests a sweep's runs."""
        with self._lock:
            found = self.tagged(SWEEP_TAG, name)
            if found:
                return found[0].info.run_id
            run = self.client.create_run(self.experiment, tags={SWEEP_TAG: name}, run_name=name).info.run_id
            self.client.set_terminated(run)
            return run


def dvc_experiment() -> str:
    """Return the name of the DVC experiment that is running, or an empty one."""
    return os.environ.get("DVC_EXP_NAME", "")


def milliseconds(seconds: float) -> int:
    """Turn a time into MLflow's unit."""
    return round(1000 * seconds)


def planned_params(work: Workspace, step: str) -> dict[str, str]:
    """Return the step's settings, as the budget decided them, in the form of MLflow's params."""
    return {key: str(value) for key, value in flatten(work.planned(step)).items()}


def _curve_name(name: str) -> str:
    """An epoch scores one member, so it must not take a name such as `validation_accuracy`, the model's."""
    if name.startswith("validation_"):
        return f"epoch_{name}"
    return name
