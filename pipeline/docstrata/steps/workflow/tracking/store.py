"""Where a project's runs and artifacts are kept.

`home` is the real project's folder. Relative paths start there, since DVC deletes an experiment's own folder.
"""

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

EXPERIMENT = "docstrata"
ARTIFACTS = "mlartifacts"
_DATABASES = ("sqlite", "postgresql", "mysql", "mssql")
# The tables and columns in which MLflow stores an artifact's address.
_ADDRESS_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)
_SECONDS_TO_WAIT = 60  # for another process's write to SQLite


def tracking_uri(home: Path) -> str:
    """Return MLFLOW_TRACKING_URI, or else the project's own database, with any SQLite path made absolute."""
    uri = os.environ.get("MLFLOW_TRACKING_URI") or "sqlite:///mlflow.db"
    file = re.fullmatch(r"sqlite:///(?!:memory:|file:)(.+)", uri)
    if file is None:
        return uri
    return f"sqlite:///{(home / file[1]).as_posix()}"


def database_file(home: Path) -> Path | None:
    """Return the SQLite file that holds the runs, or None if they are in another kind of store."""
    file = re.match(r"sqlite:///([^?]+)", tracking_uri(home))
    return Path(file[1]) if file else None


def experiment_name() -> str:
    """Return the name of the experiment to log in, which MLFLOW_EXPERIMENT_NAME may choose."""
    return os.environ.get("MLFLOW_EXPERIMENT_NAME") or EXPERIMENT


def artifact_location(home: Path) -> str | None:
    """Return the address for a new experiment's artifacts. It is None for a server, which chooses its own."""
    if _scheme(tracking_uri(home)) in _DATABASES:
        return (home / ARTIFACTS).as_uri()
    return None


def is_local(store_uri: str, artifact_uri: str) -> bool:
    """Tell whether both a run and its artifacts are plain files, which no server receives."""
    return _scheme(store_uri) in ("sqlite", "file", "") and _scheme(artifact_uri) in ("file", "")


def open_client(home: Path) -> Any:
    """Return an MlflowClient for the project's store. MLflow's global address is left as it is."""
    import mlflow

    uri = tracking_uri(home)
    client = mlflow.MlflowClient(uri)
    if _scheme(uri) in _DATABASES and ":memory:" not in uri:
        _follow_move(home)
    return client


def _scheme(uri: str) -> str:
    """Return the scheme without its driver, as `postgresql` for postgresql+psycopg2://."""
    return urlsplit(uri).scheme.partition("+")[0]


def _follow_move(home: Path) -> None:
    """Point the database at a moved project's artifacts. MLflow stores absolute addresses and cannot."""
    from sqlalchemy import NullPool, create_engine, text

    options = {}
    if database_file(home):
        options["timeout"] = _SECONDS_TO_WAIT
    engine = create_engine(tracking_uri(home), connect_args=options, poolclass=NullPool)
    new = (home / ARTIFACTS).as_uri()
    query = text(
        "SELECT artifact_location, run_uuid FROM experiments "
        "LEFT JOIN runs ON runs.experiment_id = experiments.experiment_id "
        "WHERE artifact_location LIKE :pattern AND artifact_location != :new"
    )
    with engine.begin() as connection:
        elsewhere = connection.execute(query, {"pattern": f"file:%/{ARTIFACTS}", "new": new}).all()
        for old in {address for address, run in elsewhere if _has_moved_here(address, run, home)}:
            for table, column in _ADDRESS_COLUMNS:
                update = text(f"UPDATE {table} SET {column} = replace({column}, :old, :new)")
                connection.execute(update, {"old": old, "new": new})


def _has_moved_here(address: str, run: str | None, home: Path) -> bool:
    """Projects may share a database. An address is this one's if its runs are here, or its project gone."""
    from mlflow.utils.file_utils import local_file_uri_to_path

    if run and (home / ARTIFACTS / run).is_dir():
        return True
    database = database_file(home)
    if database is None or database.parent != home:
        return False
    return not Path(local_file_uri_to_path(address)).parent.exists()
