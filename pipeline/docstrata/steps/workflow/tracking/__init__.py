"""Runs in MLflow. `train` logs live, and `report` finds that run by its model's hash or else rebuilds it."""

from docstrata.steps.workflow.tracking.failures import failing_in_one_line, without_password
from docstrata.steps.workflow.tracking.live import live_run
from docstrata.steps.workflow.tracking.results import log_for_caller, try_to_complete_run
from docstrata.steps.workflow.tracking.store import database_file, experiment_name, open_client, tracking_uri
from docstrata.steps.workflow.tracking.tracker import Tracker

__all__ = [
    "Tracker",
    "database_file",
    "experiment_name",
    "failing_in_one_line",
    "live_run",
    "log_for_caller",
    "open_client",
    "tracking_uri",
    "try_to_complete_run",
    "without_password",
]
