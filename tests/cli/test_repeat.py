import json

import pyarrow.parquet as pq
import pytest

from docstrata.steps import evaluate, train
from docstrata.steps.workflow.repetition import plan_runs
from docstrata.system.storage import read_json, write_json
from tests.corpora import QUICK, reviews, write_csv

SETTINGS = ["--model", "han", *(f"-S{key}={value}" for key, value in (QUICK | {"train.epochs": 1}).items())]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DOCSTRATA_CACHE", raising=False)
    write_csv(tmp_path / "reviews.csv", ["text", "label"], zip(*reviews(60), strict=True))


def test_folds_and_seeds_share_their_steps_and_are_pooled(cli, tmp_path, monkeypatch):
    command = ["repeat", "reviews.csv", "--folds", 2, *SETTINGS]
    result = cli(*command, "--seeds", 2, "--out", "two", "--json")
    summary, rows = json.loads(result.out), pq.read_table("two/predictions.parquet").to_pylist()
    assert len({(row["id"], row["seed"]) for row in rows}) == len(rows) == 120 and "text" not in rows[0]
    for key, column in (("accuracy", "label"), ("baseline_accuracy", "linear"), ("nbsvm_accuracy", "nbsvm")):
        assert summary[key] == pytest.approx(sum(row[column] == row["true_label"] for row in rows) / 120)
    assert (summary["documents"], summary["runs"]) == (60, 4) and ".docstrata-cache" in result.err
    cache = tmp_path / ".docstrata-cache"
    steps = ("tokenize", "parse", "embed", "train")
    assert [len(list(cache.glob(f"{step}-*/record.json"))) for step in steps] == [1, 1, 2, 4]
    seconds = sum(read_json(file)["seconds"] for file in cache.glob("*/record.json"))
    assert summary["seconds"] == pytest.approx(seconds, abs=0.051)

    monkeypatch.setattr(train, "run", lambda work: pytest.fail("trained twice"))
    assert "Points against NB-SVM" in cli(*command, "--out", "one").out
    compared = json.loads(cli("compare", "two", "one/predictions.parquet", "--json").out)
    assert compared["difference"] == pytest.approx(summary["accuracy"] - summary["seed_accuracies"][0])
    (tmp_path / "project/data").mkdir(parents=True)
    table = pq.read_table("one/predictions.parquet").drop_columns("seed")
    pq.write_table(table, "project/data/predictions.parquet")
    assert "p = 1.000 (exact McNemar" in cli("compare", "one", "project").out
    pq.write_table(table.slice(1), "fewer.parquet")
    assert "60 against 59" in cli("compare", "one", "fewer.parquet").err


def test_validation_scores_no_test_document(cli, tmp_path, monkeypatch):
    fused = {"accuracy": 0.625, "loss": 0.5, "network_accuracy": 0.25}
    real, histories = train.run, []

    def run(work):
        real(work)
        histories.append(read_json(work.data / "history.json") | {"validation": fused})
        write_json(work.data / "history.json", histories[0])

    monkeypatch.setattr(train, "run", run)
    monkeypatch.setattr(evaluate, "run", lambda *_, **__: pytest.fail("scored the test documents"))
    assert "validation accuracy" in cli("repeat", "reviews.csv", "--validation", "--out", "v", *SETTINGS).out
    assert fused.items() <= read_json(tmp_path / "v/summary.json").items()
    assert not (tmp_path / "v/predictions.parquet").exists()


def test_a_data_set_keeps_its_own_folds_or_split():
    def planned(chosen, **counts):
        return [(run.split.fold, run.train.seed) for run in plan_runs(chosen, **counts)]

    assert planned({"data.name": "movies"}) == [(fold, 0) for fold in range(10)]
    assert planned({"data.name": "movies", "split.fold": 3}) == [(3, 0)]
    assert planned({"data.name": "imdb", "train.seed": 5}, seeds=2) == [(None, 5), (None, 6)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("repeat --out o", "give a FILE"),
        ("repeat - --out o", "save them to a file"),
        ("repeat reviews.csv --out o --folds 3 -S split.fold=1", "give one"),
        ("repeat reviews.csv --out o -S split.test=0", "no test documents"),
        ("repeat reviews.csv --out .", "left alone"),
        ("repeat . --out ../elsewhere", "pass for a class"),
        ("compare nowhere nowhere", "no test predictions"),
        ("compare reviews.csv reviews.csv", "not a Parquet table"),
    ],
)
def test_a_mistake_is_one_line(cli, tmp_path, arguments, message):
    (tmp_path / "summary.json").write_text("{}")
    result = cli(*arguments.split())
    assert result.status == 2 and message in result.err.splitlines()[-1]
