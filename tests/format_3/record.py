"""How stored.tar.xz and answers.json were made. They are a promise to users: never make them again.

git worktree add ../released d89807c
cp -r tests/format_3 ../released/tests && cd ../released
PYTHONPATH=pipeline python -m tests.format_3.record
"""

import json
import os
import pickle
import random
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from ruamel.yaml import YAML

import docstrata
from tests.corpora import reviews, scored, tagged, write_csv
from tests.tiny_transformer import tiny_transformer

HERE = Path(__file__).resolve().parent
NETWORK = {
    "model.network": True,
    "model.hidden": 6,
    "embed.source": "random",
    "embed.width": 8,
    "train.epochs": 3,
    "train.lr": 0.02,
}
NEW_TEXTS = [
    "The soup was superb, although it rained.",
    "The waiter was rude. We left.",
    "We came for 12 days. The room was bad. The soup was bad.",
    "The lobby is next to the station. My sister, who lives nearby, asked about the coffee.",
    "Preheat the oven, whisk three eggs with sugar, and bake for forty minutes.",
    "xyzzy",
    "",
]


def partly_undecided(count):
    """A third of the reviews give no opinion, so that the cascade has texts to pass on."""
    texts, labels = reviews(count)
    for row in random.Random(0).sample(range(count), count // 3):
        sentences = [part.strip(".") for part in texts[row].split(". ") if " was " not in part]
        texts[row] = ". ".join(sentences) + "."
    return [f"{text} Visit {row}." for row, text in enumerate(texts)], labels


def answers_of(model):
    """All that a user can ask of a model about the new texts."""
    answers = {
        "table": model.predict_table(NEW_TEXTS).to_pydict(),
        "familiarity": model.familiarity(NEW_TEXTS).tolist(),
        "vectors": model.vectors(NEW_TEXTS[:1]).tolist(),
        "explanations": [why.to_dict() for why in model.explain_all(NEW_TEXTS[:4])],
    }
    if model.labels:
        answers["highest_precision"] = model.highest_precision
        table = model.predict_table(NEW_TEXTS, model.highest_precision)
        answers["accepted"] = table["accepted"].to_pylist()
    return answers


def train(name, texts, labels, settings):
    write_csv(Path(f"{name}.csv"), ["text", "label"], zip(texts, labels, strict=True))
    assignments = [f"-S{key}={str(value).lower()}" for key, value in settings.items()]
    subprocess.run(["docstrata", "train", f"{name}.csv", "--out", f"stored/{name}", *assignments], check=True)
    return answers_of(docstrata.load(f"stored/{name}"))


def record_folders():
    encoder = {"model.encoder": "./tiny"}
    texts, tags = tagged(120)
    cascade = encoder | NETWORK | {"parse.weights": "parser.safetensors", "split.validation": 0.5}
    return {
        "label": train("label", *reviews(120), encoder),
        "labels": train("labels", texts, map(json.dumps, tags), encoder),
        "number": train("number", *scored(120), encoder),
        "cascade": train("cascade", *partly_undecided(1000), cascade),
    }


def record_estimators():
    settings = {"model.encoder": "none"}
    texts, labels = reviews(80)
    numbered = [7 if label == "pos" else 3 for label in labels]
    estimators = {
        "classifier": docstrata.DocstrataClassifier(settings={"model.encoder": "./tiny"}).fit(
            texts, numbered
        ),
        "multilabel": docstrata.DocstrataMultiLabelClassifier(settings=settings).fit(*tagged(80)),
        "regressor": docstrata.DocstrataRegressor(settings=settings).fit(*scored(80)),
    }
    answers = {}
    for name, estimator in estimators.items():
        Path(f"stored/{name}.pickle").write_bytes(pickle.dumps(estimator))
        answers[name] = {"predicted": estimator.predict(NEW_TEXTS).tolist()}
        if name != "regressor":
            answers[name]["probabilities"] = estimator.predict_proba(NEW_TEXTS).tolist()
    return answers


def record_project():
    """Its params.yaml and its MLflow store, without the logged model's copy of the library."""
    project = Path("project")
    subprocess.run(["docstrata", "init", project], check=True)
    write_csv(project / "reviews.csv", ["text", "label"], zip(*reviews(120), strict=True))
    params = YAML().load(project / "params.yaml")
    params["data"].update(name="file", path="reviews.csv")
    params["model"]["encoder"] = "none"
    YAML().dump(params, project / "params.yaml")
    subprocess.run(["dvc", "repro"], cwd=project, check=True)
    skipped = shutil.ignore_patterns("docstrata", "*.png", "report.html")
    shutil.copytree(project / "mlartifacts", "stored/project/mlartifacts", ignore=skipped)
    for name in ("mlflow.db", "params.yaml", "data/predictions.parquet"):
        shutil.copy(project / name, "stored/project")
    return docstrata.load(project / "data/model").predict_table(NEW_TEXTS).to_pydict()


if __name__ == "__main__":
    os.environ["PYTHONPATH"] = str(Path(docstrata.__file__).resolve().parents[1])
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        shutil.copy(HERE.parent / "format_2/strata/parser.safetensors", ".")
        tiny_transformer(Path("tiny"), {word.strip(".,") for text in reviews(60)[0] for word in text.split()})
        recorded = {
            "texts": NEW_TEXTS,
            "folders": record_folders(),
            "estimators": record_estimators(),
            "logged": record_project(),
        }
        (HERE / "answers.json").write_text(json.dumps(recorded) + "\n")
        with tarfile.open(HERE / "stored.tar.xz", "w:xz") as archive:
            archive.add("stored", ".")
