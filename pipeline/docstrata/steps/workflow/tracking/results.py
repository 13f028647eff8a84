"""Add a finished model and its scores, plots and report to its run."""

import logging
import re
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from docstrata.config.workspace import Workspace
from docstrata.corpus.parts import stored_target
from docstrata.steps.workflow.logged_model import log_model
from docstrata.steps.workflow.tracking.data_sets import log_data_sets
from docstrata.steps.workflow.tracking.failures import (
    StoreError,
    describe_failure,
    failing_in_one_line,
    tolerating_outage,
)
from docstrata.steps.workflow.tracking.live import unfinished_run_file
from docstrata.steps.workflow.tracking.store import is_local
from docstrata.steps.workflow.tracking.tracker import (
    MODEL_TAG,
    PARENT_TAG,
    RESULTS_TAG,
    Tracker,
    dvc_experiment,
    milliseconds,
    planned_params,
)
from docstrata.system.storage import content_hash, read_json
from docstrata.targets import TARGETS
from docstrata.targets.evaluation.summary import training_figures

# Any store receives these, so none may quote a document.
ARTIFACTS = ("data/report.html", "metrics/data.json", "metrics/scores.json", "metrics/test.json")
_LONGEST_CLASS_NAME = 100  # characters, in a metric's name

log = logging.getLogger(__name__)


def try_to_complete_run(work: Workspace) -> str | None:
    """Complete a DVC project's run and return its id. If the store fails, warn and return None."""
    with tolerating_outage():
        return complete_run(Tracker(work.home), work)
    return None


def log_for_caller(work: Workspace) -> None:
    """Log a model that was trained without DVC, under the program's active run or experiment if it has one.

    Any failure gives only a warning, since the caller must still get the model.
    """
    try:
        with failing_in_one_line():
            tracker = Tracker(work.home, follow_caller=True)
            run = complete_run(tracker, work)
    except StoreError as error:
        log.warning("%s, so this run is not logged", error)
    except Exception as error:  # the clients of MLflow's artifact stores raise errors of their own
        log.warning("%s, so this run is not logged", describe_failure(error))
    else:
        log.info("`docstrata ui` shows this as MLflow run %s.", run)


def complete_run(tracker: Tracker, work: Workspace) -> str:
    """Log the workspace's results, and return the id of their run. A second call adds nothing."""
    params = planned_params(work, "report")
    model_hash = content_hash(work.model)
    results_hash = _results_hash(work)
    _tag_unfinished_run(tracker, work, model_hash)

    found = _find_run(tracker, model_hash, results_hash, params)
    if found is None:
        # The model came from a cache, or MLflow was down, so nothing was logged while it trained.
        run = tracker.start(params, work.started)
        tracker.client.set_tag(run, MODEL_TAG, model_hash)
    else:
        run = found.info.run_id
        if RESULTS_TAG in found.data.tags:
            return run
        tracker.log_params(run, params)

    history = read_json(work.data / "history.json")
    _log_missing_epochs(tracker, run, history.get("epochs", []))
    metric = TARGETS[stored_target(work.table("split"))].metric
    scores = training_figures(history, metric) | _test_scores(work)
    tracker.log_scores(run, scores)
    log_data_sets(tracker.client, run, work)
    tracker.client.set_terminated(run, end_time=_earlier_end(found, work))
    _log_artifacts(tracker, run, work)
    model_id = log_model(run, work.model, tracker.client)
    tracker.log_scores(run, scores, model_id)
    tracker.client.set_tag(run, RESULTS_TAG, results_hash)
    return run


def _results_hash(work: Workspace) -> str:
    report = work.data / "report.html"
    if report.exists():
        return content_hash(report)
    return content_hash(work.data / "history.json")  # a run with no test documents has no report


def _tag_unfinished_run(tracker: Tracker, work: Workspace, model_hash: str) -> None:
    id_file = unfinished_run_file(work, model_hash)
    run = tracker.reopen(id_file)
    if run:
        tracker.client.set_tag(run, MODEL_TAG, model_hash)
        tracker.client.set_terminated(run, end_time=milliseconds(id_file.stat().st_mtime))
        id_file.unlink()


def _earlier_end(found: Any, work: Workspace) -> int | None:
    """A run that an earlier command trained keeps its end, since the wait for this one was no work."""
    if found is None or found.info.end_time is None or found.info.end_time >= milliseconds(work.started):
        return None
    return found.info.end_time


def _find_run(tracker: Tracker, model_hash: str, results_hash: str, params: Mapping[str, str]) -> Any:
    """Return this model's run that has these results or none yet, or None if there is no such run."""
    for run in tracker.tagged(MODEL_TAG, model_hash):
        if tracker.parent and run.data.tags.get(PARENT_TAG) != tracker.parent:
            continue
        # Each of DVC's experiments has a run of its name, even if another gave the same model.
        if RESULTS_TAG in run.data.tags and dvc_experiment() not in ("", run.info.run_name):
            continue
        has_other_results = run.data.tags.get(RESULTS_TAG, results_hash) != results_hash
        if not has_other_results and run.data.params.items() <= params.items():
            return run
    return None


def _log_missing_epochs(tracker: Tracker, run: str, epochs: list[dict[str, Any]]) -> None:
    logged = {point.step for point in tracker.client.get_metric_history(run, "train_loss")}
    for epoch in epochs:
        if epoch["epoch"] not in logged:
            tracker.log_epoch(run, epoch)


def _test_scores(work: Workspace) -> dict[str, float]:
    if not (work.metrics / "test.json").exists():
        return {}
    scores = {
        f"test_{name}": value
        for name, value in read_json(work.metrics / "test.json").items()
        if not name.startswith(("held_out_", "validation_", "best_epoch"))
    }
    model_scores: dict[str, Any] = next(iter(read_json(work.metrics / "scores.json").values()), {})
    for index, (label, row) in enumerate(model_scores.get("classes", {}).items()):
        # MLflow refuses names such as C++. The index keeps cleaned names apart.
        name = re.sub(r"[^\w-]", "_", label)[:_LONGEST_CLASS_NAME]
        if name != label:
            name += f".{index}"
        scores[f"test_f1/{name}"] = row["f1"]
    return scores


def _log_artifacts(tracker: Tracker, run: str, work: Workspace) -> None:
    files = [work.root / name for name in ARTIFACTS]
    if is_local(tracker.client.tracking_uri, tracker.client.get_run(run).info.artifact_uri):
        files.append(work.mistakes)  # this page quotes test documents
    # MLflow copies a file's mode too, and a step cache's files are private. These copies are not.
    with tempfile.TemporaryDirectory(prefix="docstrata-") as scratch:
        folder = Path(scratch) / "artifacts"
        folder.mkdir()
        if any(work.plots.iterdir()):
            shutil.copytree(work.plots, folder / "plots", copy_function=shutil.copyfile)
        for file in files:
            if file.exists():
                shutil.copyfile(file, folder / file.name)
        tracker.client.log_artifacts(run, str(folder))
