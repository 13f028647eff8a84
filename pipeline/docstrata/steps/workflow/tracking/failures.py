"""MLflow's many ways to fail, each turned into one line that shows no password."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from docstrata.system import runtime
from docstrata.system.errors import UserError

# MLflow takes these only from the environment. By default it would try a dead server for minutes.
_DEFAULTS = {
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
}
# The packages of MLflow's drivers, where a package is not named as its module is.
_DRIVERS = {
    "azure": "azure-storage-blob azure-identity",
    "botocore": "boto3",
    "google": "google-cloud-storage",
    "MySQLdb": "mysqlclient",
    "psycopg": "psycopg[binary]",
    "psycopg2": "psycopg2-binary",
}
_LONGEST_REASON = 150  # characters

log = logging.getLogger(__name__)


class StoreError(UserError):
    """MLflow's store cannot be reached or used."""


def without_password(text: str) -> str:
    """Remove the credentials from every address in the text."""
    text = re.sub(r"://\S*@", "://", text)
    return re.sub(r"(?i)\b(password|pwd)(=|%3D)[^&\s]+", r"\1\2***", text)


def describe_failure(error: Exception) -> str:
    """Put any error from MLflow on one short line."""
    reason = " ".join(without_password(str(error)).split())
    return f"MLflow failed ({reason[:_LONGEST_REASON]})"


@contextmanager
def failing_in_one_line() -> Iterator[None]:
    """Make MLflow give up on a dead store quickly within the block, and raise StoreError when it does."""
    if runtime.is_main_program:
        os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "ERROR")
    from mlflow.exceptions import MlflowException
    from mlflow.tracking.registry import UnsupportedModelRegistryStoreURIException
    from sqlalchemy.exc import SQLAlchemyError

    try:
        with runtime.default_variables(_DEFAULTS):
            yield
    except ModuleNotFoundError as error:
        module = str(error.name).partition(".")[0]
        raise StoreError(f"MLflow lacks a driver: install {_DRIVERS.get(module, module)}") from None
    except UnsupportedModelRegistryStoreURIException:
        raise StoreError(
            "MLFLOW_TRACKING_URI must be an http, sqlite, postgresql, mysql or mssql address"
        ) from None
    except (MlflowException, SQLAlchemyError, OSError) as error:  # a failed request is an OSError too
        raise StoreError(describe_failure(error)) from None


@contextmanager
def tolerating_outage() -> Iterator[None]:
    """Leave the block with a warning if the store fails, since a later `report` stage mends the run."""
    try:
        with failing_in_one_line():
            yield
    except StoreError as error:
        log.warning("%s; the next `dvc repro` that reaches it logs this run", error)
