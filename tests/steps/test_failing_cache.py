"""The step cache is private, and no fault of it stops a run."""

import json
import stat
import subprocess
import threading
import time

import pytest
from filelock import FileLock

from docstrata.api.training import train_on_file
from docstrata.config.resolve import resolve
from docstrata.stack.folder import SOURCE
from docstrata.steps import train
from docstrata.steps.workflow import locks
from docstrata.steps.workflow.cache import StepCache
from docstrata.steps.workflow.runner import open_runner
from docstrata.system.storage import read_json
from tests.corpora import reviews, write_csv
from tests.programs import in_namespaces, python_command

REPEAT = ["repeat", "reviews.csv", "--model", "nbsvm", "--language", "en", "--folds", "2", "--json"]
CHOSEN = {"data.name": "file", "data.path": "reviews.csv", "model.name": "nbsvm", "tokenize.language": "en"}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_csv(tmp_path / "reviews.csv", ["text", "label"], zip(*reviews(60), strict=True))


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(locks, "SECONDS_BETWEEN_HEARTBEATS", 0.02)
    monkeypatch.setattr(locks, "SECONDS_OF_SILENCE", 1.0)


def open_to_others(folder):
    paths = [folder, *folder.rglob("*")]
    assert len(paths) > 10
    return [path for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077]


def predictions(folder):
    return (folder / "predictions.parquet").read_bytes()


def test_only_its_owner_can_read_it_within_a_shared_folder(cli, tmp_path, monkeypatch):
    shared = tmp_path / "shared"
    shared.mkdir()
    shared.chmod(0o755)
    (shared / "download.zip").touch()
    monkeypatch.setenv("DOCSTRATA_CACHE", str(shared))
    assert cli(*REPEAT, "--out", "runs").status == 0
    assert open_to_others(shared / "steps") == []

    assert cli(*REPEAT, "--out", "runs", "--cache", shared).status == 0
    assert open_to_others(shared) == [shared, shared / "download.zip"]


def test_a_stopped_training_leaves_private_state(tmp_path, monkeypatch):
    def stop(work):
        (work.state / "checkpoint").write_text("weights")
        raise KeyboardInterrupt

    monkeypatch.setattr(train, "run", stop)
    with pytest.raises(KeyboardInterrupt):
        train_on_file(resolve(CHOSEN), tmp_path / "model")
    state = tmp_path / ".model.docstrata-state"
    assert list(state.glob("*.state/checkpoint")) and open_to_others(state) == []


def test_a_folder_that_cannot_be_made_gives_one_warning(cli, tmp_path):
    (tmp_path / ".model.docstrata-state").touch()
    trained = cli("train", "reviews.csv", "--model", "nbsvm", "--out", "model")
    repeated = cli(*REPEAT, "--out", "runs", "--cache", ".model.docstrata-state/cache")
    for result in (trained, repeated):
        assert result.status == 0 and result.err.count("cannot use the cache") == 1
    assert read_json(tmp_path / "model" / SOURCE)["sha256"]
    assert json.loads(repeated.out)["documents"] == 60


def test_a_lock_whose_holder_is_not_running_gives_one_warning(tmp_path, impatient, caplog):
    cache = StepCache(tmp_path / "cache")
    with open_runner(resolve(CHOSEN), cache) as runner:
        with FileLock(f"{cache.entry(runner.work, 'download')}.lock"):
            runner.run("split")
        assert runner.work.table("split").exists()
    assert caplog.text.count("cannot use the cache") == 1


def test_a_running_holder_is_waited_for(tmp_path, impatient):
    events, is_held = [], threading.Event()

    def hold():
        with locks.waiting_lock(tmp_path / "step.lock", "step"):
            is_held.set()
            time.sleep(2.5 * locks.SECONDS_OF_SILENCE)
            events.append("first")

    threading.Thread(target=hold).start()
    is_held.wait()
    with locks.waiting_lock(tmp_path / "step.lock", "step"):
        events.append("second")
    assert events == ["first", "second"]


ON_SMALL_DISKS = """
import logging, subprocess, sys
from pathlib import Path
from docstrata.steps.workflow.repetition import plan_runs, repeat

logging.basicConfig(stream=sys.stdout)
for index, options in enumerate(sys.argv[1:]):
    disk = Path(f"disk-{index}")
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", options, "none", disk], check=True)
    repeat(plan_runs(%r, folds=2), Path(f"runs-{index}"), disk / "cache")
    print("finished")
"""


def test_a_full_or_read_only_disk_gives_one_warning_and_the_same_result(cli, tmp_path):
    # These fill while planning, in an early step, in a late one, and while an entry is stored.
    disks = ["ro", "size=16k", "size=100k", "size=250k", "nr_inodes=70"]
    command = [*in_namespaces("mount"), *python_command(ON_SMALL_DISKS % CHOSEN, *disks)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    logs = result.stdout.split("finished\n")[:-1]
    assert [log.count("cannot use the cache") for log in logs] == [1] * len(disks)
    cli(*REPEAT, "--out", "sound")
    for index in range(len(disks)):
        assert predictions(tmp_path / f"runs-{index}") == predictions(tmp_path / "sound")
