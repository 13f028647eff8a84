import os
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

# Set before torch and MLflow load, and inherited by every command that a test starts.
os.environ.update(OMP_NUM_THREADS="1", MLFLOW_DISABLE_TELEMETRY="true", DVC_NO_ANALYTICS="1")
# Despite its name, the second keeps Ray to loopback on any system.
os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_worker_niceness="0")
for name in ("DOCSTRATA_RAY", "DOCSTRATA_TORCHRUN", "DOCSTRATA_CACHE", "DVC_STAGE"):
    os.environ.pop(name, None)
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
for name in ("DVC_ROOT", "DVC_EXP_NAME", "MLFLOW_TRACKING_URI", "PYTHONDONTWRITEBYTECODE", "DOCSTRATA_PATH"):
    os.environ.pop(name, None)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    # The longest files start first, so that the other workers are not left waiting for it.
    items.sort(key=lambda item: item.path.name not in ("test_project.py", "test_levers.py"))


@pytest.fixture(autouse=True)
def forget_the_tracking_address():
    """MLflow copies its address to the environment, where later tests' commands would find it."""
    yield
    os.environ.pop("MLFLOW_TRACKING_URI", None)


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run a docstrata command in this process."""
    from docstrata.cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["docstrata", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Outcome(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def reviews_csv(tmp_path_factory):
    from tests.corpora import reviews, write_csv

    path = tmp_path_factory.mktemp("reviews") / "reviews.csv"
    return write_csv(path, ["review", "sentiment"], zip(*reviews(200), strict=True))


@pytest.fixture(scope="session")
def model_folder(tmp_path_factory, reviews_csv):
    """The default preset, as `docstrata train` leaves it."""
    from docstrata.api.training import train_on_file
    from docstrata.config.resolve import resolve
    from tests.corpora import QUICK

    folder = tmp_path_factory.mktemp("trained") / "model"
    train_on_file(resolve({"data.name": "file", "data.path": str(reviews_csv), **QUICK}), folder)
    return folder


@pytest.fixture
def archives():
    if not os.environ.get("DOCSTRATA_DATA"):
        pytest.skip("needs the data sets' archives in DOCSTRATA_DATA")
    return Path(os.environ["DOCSTRATA_DATA"])
