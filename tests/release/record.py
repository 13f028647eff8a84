"""How tests/release/stored was made. Those files are a promise to users: never make them again.

git worktree add /tmp/released 236dbd6
PYTHONPATH=/tmp/released/pipeline python -m tests.release.record
"""

import json
import pickle
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from ruamel.yaml import YAML

import docstrata
from docstrata.config.presets import MODELS
from docstrata.config.resolve import KEYS
from tests.corpora import write_csv
from tests.release import cases

LIBRARY = Path(docstrata.__file__).parent
BRIEF = cases.TINY | {"train.epochs": 4, "train.lr": 0.02}
ESTIMATORS = {
    "strata": BRIEF | {"parse.weights": str(cases.SMALL_PARSER), "model.members": 2},
    "hahnn-cnn": BRIEF,
    "tfidf-svm": {},
}


def write(name, value):
    lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(each)}" for key, each in value.items())
    (cases.STORED / f"{name}.json").write_text(f"{{\n{lines}\n}}\n")


def record_estimators():
    texts, labels = cases.three_classes(60)
    answers = {}
    for name, settings in ESTIMATORS.items():
        estimator = docstrata.DocstrataClassifier(name, random_state=0, settings=settings)
        estimator.fit(texts, [len(label) + label.count("p") for label in labels])
        answers[name] = {
            "labels": estimator.predict(cases.NEW_TEXTS).tolist(),
            "probabilities": estimator.predict_proba(cases.NEW_TEXTS).tolist(),
            "explanation": estimator.classifier_.explain(cases.NEW_TEXTS[0]).to_dict(),
        }
        estimator.settings = {key: value for key, value in settings.items() if key != "parse.weights"}
        (cases.STORED / f"{name}.pickle").write_bytes(pickle.dumps(estimator))
    write("estimators", answers)


def record_project(project):
    """Its MLflow store, without the logged model's copy of the library."""
    subprocess.run(["docstrata", "init", project], check=True)
    write_csv(project / "reviews.csv", ["text", "label"], zip(*cases.three_classes(60), strict=True))
    params = YAML().load(project / "params.yaml")
    chosen = {"data.name": "file", "data.path": "reviews.csv", "model.name": "han", "model.fusion": True}
    for key, value in (BRIEF | chosen | {"report.mistakes": 0}).items():
        params[key.split(".")[0]][key.split(".")[1]] = value
    YAML().dump(params, project / "params.yaml")
    subprocess.run(["dvc", "repro"], cwd=project, check=True)
    shutil.copyfile(project / "params.yaml", cases.STORED / "params.yaml")
    write("logged", docstrata.load(project / "data/model").predict_table(cases.NEW_TEXTS).to_pydict())

    def wanted(member):
        return None if member.name.endswith(("/code/docstrata", ".png", "report.html")) else member

    with tarfile.open(cases.STORED / "mlflow.tar.xz", "w:xz") as archive:
        for name in ("mlflow.db", "mlartifacts"):
            archive.add(project / name, name, filter=wanted)


if __name__ == "__main__":
    write("names", cases.public_names(LIBRARY))
    write("interface", {"keys": KEYS, "commands": cases.command_flags()})
    record_estimators()
    with tempfile.TemporaryDirectory() as folder:
        write("losses", {name: cases.seeded_losses(Path(folder), {"model.name": name}) for name in MODELS})
        parse = ["docstrata", "parse", Path(folder) / "reviews.csv", "--format", "rsd"]
        subprocess.run([*parse, "--out", cases.STORED / "trees.rsd"], check=True)
        record_project(Path(folder) / "project")
