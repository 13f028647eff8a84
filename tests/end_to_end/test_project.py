"""The built wheel makes a project, in which the real DVC, fastText and MLflow run on a tiny corpus."""

import hashlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
import requests
from ruamel.yaml import YAML

import docstrata
from tests.corpora import QUICK, reviews, write_csv
from tests.end_to_end.processes import heed_ctrl_c

ROOT = Path(__file__).parents[2]
FASTTEXT = {
    "embed.source": "fasttext",
    "embed.epochs": 20,
    "embed.threads": 1,
    "train.epochs": 8,
    "report.mistakes": 0,
    "model.encoder": "intfloat/e5-small-v2",
}
DATA_STAGES = {"download", "split", "tokenize", "vocab", "embed", "parse", "baseline"}
DATA_STAGES |= {"paragraphs", "transform", "ngrams", "budget", "encode", "teach", "shortcuts"}


def run(folder, *command, check=True, **environment):
    result = subprocess.run(
        list(map(str, command)),
        cwd=folder,
        env=os.environ | environment,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    assert (result.returncode == 0) == check, result.stdout
    return result.stdout


def stages_run(output):
    return set(re.findall(r"Running stage '(\w+)'", output))


def runs(project):
    from mlflow import MlflowClient

    client = MlflowClient(f"sqlite:///{project / 'mlflow.db'}")
    experiment = client.get_experiment_by_name("docstrata").experiment_id
    return client, {each.info.run_name: each for each in client.search_runs([experiment])}


@contextmanager
def serving(folder, health, *command):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    server = subprocess.Popen([*command, "--port", str(port)], cwd=folder, start_new_session=True)
    session, address = requests.Session(), f"http://127.0.0.1:{port}"
    session.trust_env = False
    try:
        for _ in range(600):
            assert server.poll() is None
            try:
                session.get(address + health, timeout=60).raise_for_status()
                break
            except requests.ConnectionError:
                time.sleep(0.2)
        yield lambda path, body: session.post(address + path, json=body, timeout=60).json()
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(ROOT, sys.executable, "-m", "build", "--no-isolation", "--outdir", folder)
    run(
        folder,
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-index",
        "--no-deps",
        "--no-compile",
        "--target",
        "site",
        *folder.glob("*.whl"),
    )
    assert (folder / "site/docstrata/py.typed").exists()
    texts, labels = reviews(120)
    labels = ["C++" if label == "pos" else "$5" for label in labels]
    table = write_csv(folder / "own.csv", ["text", "label", "no"], zip(texts, "ab" * 60, labels, strict=True))
    settings = [f"-S{key}={value}" for key, value in (QUICK | FASTTEXT).items()]
    command = folder / "site/bin/docstrata", "init", "my project", "own.csv", "--label", "no", *settings
    run(folder, *command, PYTHONPATH=str(folder / "site"))
    table.unlink()
    project = folder / "my project"
    (project / "first.log").write_text(run(project, "dvc", "repro"))
    run(project, "git", "add", "dvc.lock", "params.yaml", "metrics")
    run(project, "git", "commit", "-m", "First run")
    return project


def test_repro_runs_every_stage_and_keeps_texts_out_of_git(project):
    output = (project / "first.log").read_text()
    assert stages_run(output) == DATA_STAGES | {"plan", "fetch", "train", "evaluate", "report"}
    rows = "strata", "its network alone", "its encoder alone", "best linear", "NB-SVM"
    majority = re.search("".join(rf"\n{row} .*%" for row in rows) + r"\nmajority +([\d.]+)%", output)
    assert 40 <= float(majority[1]) <= 60  # near-copies stay together, so the classes are not quite even
    assert re.search(r"\nleaderboard .*\nstack .*", output)
    scores = json.loads((project / "metrics/test.json").read_bytes())
    assert scores["accuracy"] > 0.9 and scores["baseline_accuracy"] > 0.8 and scores["documents"] == 24
    assert run(project, "git", "status", "--porcelain").splitlines() == ["?? first.log"]
    text = reviews(120)[0][0]
    assert text in (project / "inputs/own.csv").read_text()
    run(project, "git", "grep", "--quiet", "--fixed-strings", text, "HEAD", check=False)
    assert "model.hidden is a setting of the network" in output
    named = re.findall(r"`([\w./]*(?:/|\.yaml)[\w./]*)`", (project / "README.md").read_text())
    assert len(named) > 5 and [name for name in named if not (project / name).exists()] == []
    assert "docs/" not in (project / "README.md").read_text() + (project / "params.yaml").read_text()
    assert (
        str(project)
        not in (project / "dvc.lock").read_text() + (project / "data/model/model.json").read_text()
    )
    plots = json.loads(run(project, "dvc", "plots", "show", "--json"))
    assert {"Loss", "Validation score", "metrics/plots/confusion_matrix.png"} <= set(
        plots["data"]
    ) and not plots.get("errors")


def test_mlflow_has_the_whole_run(project):
    client, found = runs(project)
    logged = found["strata"]
    assert logged.info.status == "FINISHED"
    assert logged.info.start_time / 1000 < (project / "metrics/data.json").stat().st_mtime
    assert logged.info.end_time / 1000 > (project / "metrics/test.json").stat().st_mtime
    [data] = [used.dataset for used in logged.inputs.dataset_inputs]
    digest = hashlib.sha256((project / "inputs/own.csv").read_bytes()).hexdigest()
    assert (data.name, data.digest) == ("own.csv", digest[:32])
    assert {
        "model.hidden": "12",
        "data.name": "file",
        "model.cell": "gru",
    }.items() <= logged.data.params.items()
    assert (
        logged.data.metrics["test_accuracy"]
        == json.loads((project / "metrics/test.json").read_bytes())["accuracy"]
    )
    history = json.loads((project / "data/history.json").read_bytes())["epochs"]
    curve = client.get_metric_history(logged.info.run_id, "train_loss")
    assert [(point.step, point.value) for point in curve] == [
        (epoch["epoch"], epoch["train_loss"]) for epoch in history
    ]
    for name in ("held_out_accuracy", "held_out_documents", "validation_accuracy"):
        assert logged.data.metrics[name] == json.loads((project / "metrics/test.json").read_bytes())[name]
    assert {"report.html", "mistakes.html", "plots"} <= {
        artifact.path for artifact in client.list_artifacts(logged.info.run_id)
    }


def test_the_logged_model_is_served_without_pickle(project, tmp_path):
    [folder] = [
        path.parent
        for path in (project / "mlartifacts").rglob("MLmodel")
        if runs(project)[1]["strata"].info.run_id in path.read_text()
    ]
    assert not [path for path in folder.rglob("*") if path.suffix in (".pkl", ".pickle", ".pt")]
    texts = ["The soup was superb.", "The waiter was rude.", ""]
    expected = docstrata.load(project / "data/model").predict_table(texts).to_pylist()
    with serving(
        tmp_path,
        "/ping",
        "mlflow",
        "models",
        "serve",
        "-m",
        folder,
        "--env-manager",
        "local",
        "-h",
        "127.0.0.1",
    ) as post:
        for body in ({"inputs": texts}, {"dataframe_records": [{"text": text} for text in texts]}):
            assert post("/invocations", body) == {"predictions": [pytest.approx(row) for row in expected]}


def test_the_ui_shows_the_experiment(project):
    with serving(project / "metrics", "/health", "docstrata", "ui") as post:
        assert "docstrata" in [
            each["name"]
            for each in post("/api/2.0/mlflow/experiments/search", {"max_results": 9})["experiments"]
        ]


def test_a_temporary_experiment_retrains_alone_and_keeps_its_run(project):
    output = run(
        project,
        "dvc",
        "exp",
        "run",
        "--temp",
        "--name",
        "wide",
        "-S",
        "model.hidden=20",
        "-S",
        "train.lr=1e-5",
        MLFLOW_TRACKING_URI="sqlite:///mlflow.db",
    )
    assert stages_run(output) == {"plan", "fetch", "train", "evaluate", "report"}
    client, found = runs(project)
    assert (found["wide"].data.params["model.hidden"], found["wide"].data.params["train.lr"]) == (
        "20",
        "1e-05",
    )
    assert "report.html" in {artifact.path for artifact in client.list_artifacts(found["wide"].info.run_id)}
    assert (
        "calibration_error"
        in json.loads(run(project, "dvc", "metrics", "diff", "HEAD", "wide", "--json"))["metrics/test.json"]
    )


def test_a_second_repro_adds_nothing_and_a_lost_run_is_rebuilt(project):
    from docstrata.config.workspace import Workspace
    from docstrata.steps.workflow.tracking import try_to_complete_run

    client, before = runs(project)
    assert stages_run(run(project, "dvc", "repro")) == {"plan", "fetch", "report"}
    old = before["strata"]
    assert runs(project)[1]["strata"].info.run_id == old.info.run_id
    client.delete_run(old.info.run_id)
    rebuilt = client.get_run(try_to_complete_run(Workspace(project, project)))
    assert rebuilt.info.run_id != old.info.run_id
    assert (rebuilt.data.params, rebuilt.data.metrics) == (old.data.params, old.data.metrics)


def test_a_second_clone_pulls_the_cache_and_recomputes_nothing(project, tmp_path):
    run(project, "dvc", "remote", "add", "--local", "--default", "team", tmp_path / "remote")
    run(project, "dvc", "push")
    run(tmp_path, "git", "clone", "--quiet", project, "clone")
    clone = tmp_path / "clone"
    run(clone, "dvc", "remote", "add", "--local", "--default", "team", tmp_path / "remote")
    run(clone, "dvc", "pull")
    assert stages_run(run(clone, "dvc", "repro")) == {"plan", "fetch", "report"}
    assert runs(clone)[1]["strata"].data.metrics == runs(project)[1]["strata"].data.metrics


def test_an_experiment_finds_another_target_and_language(project, tmp_path):
    rows = [
        (f"Wir waren {row} Tage dort, und es war {'sehr ' * (row % 5)}schön.", f"{row % 5},{row}")
        for row in range(100)
    ]
    file = write_csv(tmp_path / "noten.csv", ["text", "score"], rows)
    # It is untracked and relative, so the experiment's own copy of the project lacks it.
    path = os.path.relpath(file, project)
    settings = ["-S", f"data.path={path}", "-S", "data.label=null", "-S", "model.encoder=none"]
    assert "Language: German" in run(project, "dvc", "exp", "run", "--temp", "--name", "noten", *settings)
    logged = runs(project)[1]["noten"].data
    assert (logged.params["tokenize.language"], logged.params["model.units"]) == ("de", "sentences")
    assert (
        logged.metrics["test_pearson"] > 0.8
        and {"validation_pearson", "test_coverage"} <= logged.metrics.keys()
    )


def test_a_bad_setting_stops_the_first_stage(project):
    output = run(project, "dvc", "exp", "run", "--temp", "-S", "model.dropout=2", check=False)
    assert (
        stages_run(output) == {"plan"} and "error: model.dropout is 2" in output and "Traceback" not in output
    )


def weights_when_alone(project, chosen):
    """Of an unbroken run in this process, from the project's own data stages."""
    from docstrata.config.resolve import read_params, resolve
    from docstrata.steps.workflow.runner import open_runner
    from docstrata.system.storage import read_json

    settings = resolve(
        read_params(project / "params.yaml") | {"data.path": str(project / "inputs/own.csv")} | chosen
    )
    with open_runner(settings) as runner:
        runner.run("train")
        return read_json(runner.work.model / "model.json")["sha256"]


def test_a_killed_repro_goes_on_and_ends_as_an_unbroken_one(project, tmp_path):
    copy = Path(shutil.copytree(project, tmp_path / "copy"))
    params = YAML().load(copy / "params.yaml")
    params["train"].update(epochs=60, patience=60)
    YAML().dump(params, copy / "params.yaml")

    def stop(kill, sign, after):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "preexec_fn": heed_ctrl_c}
        command = ["dvc", "repro", "train"]
        with subprocess.Popen(command, cwd=copy, text=True, start_new_session=True, **options) as dvc:
            assert any(line.startswith(after) for line in dvc.stdout)
            kill(dvc.pid, sign)
            rest = dvc.stdout.read()  # until the stage has ended too
        assert dvc.returncode and "Traceback" not in rest
        return rest

    stop(os.killpg, signal.SIGKILL, "epoch 2:")
    stop(os.killpg, signal.SIGINT, "epoch 15:")
    assert "DVC has stopped" in stop(os.kill, signal.SIGKILL, "epoch 30:")
    (scratch := copy / "data/.tokens.parquet.1.partial").touch()
    output = run(copy, "dvc", "repro", "train")
    assert (
        stages_run(output) == {"plan", "fetch", "train"}
        and "epoch 30:" not in output
        and "epoch 60:" in output
    )
    assert json.loads((copy / "data/model/model.json").read_bytes())["sha256"] == weights_when_alone(copy, {})
    assert not scratch.exists() and not list(copy.glob(".docstrata-cache/*.state"))


def test_a_sweep_runs_two_experiments_at_once(project):
    run(project, "dvc", "exp", "run", "--queue", "--name", "grid", "-S", "model.hidden=8,16")
    table = project / "inputs/own.csv"
    queued_with = table.read_bytes()
    table.write_text("A queued experiment does not read this.")
    output = run(project, "dvc", "exp", "run", "--run-all", "--jobs", "2", NUMBA_DEBUG_CACHE="1")
    table.write_bytes(queued_with)
    assert stages_run(output) <= {"plan", "fetch", "train", "evaluate", "report"}
    assert "[cache] data loaded" in output and "[cache] data saved" not in output  # Numba compiles nothing
    found = runs(project)[1]
    for name, hidden in (("grid-1", 8), ("grid-2", 16)):
        logged = found[name]
        assert (logged.info.status, logged.data.params["model.hidden"]) == ("FINISHED", str(hidden))
        assert logged.data.tags["mlflow.parentRunId"] == found["grid"].info.run_id
        [described] = [
            next(path.parent.rglob("model.json"))
            for path in (project / "mlartifacts").rglob("MLmodel")
            if logged.info.run_id in path.read_text()
        ]
        alone = weights_when_alone(project, {"model.hidden": hidden})
        assert json.loads(described.read_bytes())["sha256"] == alone

    header, *lines = run(project / "metrics", "docstrata", "experiments").splitlines()
    rows = {line.split()[0]: line.split() for line in lines if line}
    branch = run(project, "git", "branch", "--show-current").strip()
    assert "model.hidden" in header and "model.cell" not in header
    for name, hidden in ((branch, "12"), ("grid-1", "8"), ("grid-2", "16")):
        score = found["strata" if name == branch else name].data.metrics["held_out_accuracy"]
        assert {hidden, f"{score:.1%}"} <= set(rows[name])
    result = json.loads(run(project, "docstrata", "compare", "grid-1", "grid-2", "--json"))
    assert [result["first_accuracy"], result["second_accuracy"]] == [
        found[name].data.metrics["test_accuracy"] for name in ("grid-1", "grid-2")
    ]
