import csv
import json
import shutil
from pathlib import Path

import pytest

from tests.corpora import reviews, write_csv


@pytest.fixture
def table(tmp_path, monkeypatch):
    """Of ten test rows, two are labelled wrongly. Two more rows cannot be scored."""
    monkeypatch.chdir(tmp_path)
    texts, labels = reviews(20, seed=1)
    labels[:2] = labels[1::-1]
    rows = [*zip(texts, map(str.upper, labels), ["test"] * 10 + ["train"] * 10, strict=True)]
    rows += [("", "pos", "test"), ("Lovely.", "", "test")]
    return write_csv(tmp_path / "new.csv", ["review", "label", "split"], rows)


def test_evaluate_scores_the_test_rows_of_a_split(cli, model_folder, table):
    assert "add --split split" in cli("evaluate", model_folder, table).err
    scores = json.loads(cli("evaluate", model_folder, table, "--split", "split", "--json").out)
    assert scores["documents"] == 10
    assert scores["skipped"] == {"another part": 10, "no words": 1, "no label": 1}
    write_csv(table, ["review", "label", "split"], [("Lovely.", "pos", "train")])
    assert "no test row" in cli("evaluate", model_folder, table, "--split", "split").err


def test_explain_shows_the_test_rows_of_a_split(cli, model_folder, table):
    assert cli("explain", model_folder, table, "--split", "split", "--out", "why.json").status == 0
    with table.open(newline="") as file:
        tested = [row for row, cells in enumerate(csv.DictReader(file), 1) if cells["split"] == "test"]
    assert [each["row"] for each in json.loads(Path("why.json").read_bytes())] == tested != []


@pytest.mark.parametrize("out", ["p.csv", "p.jsonl", "p.parquet", "p.xlsx"])
def test_compare_takes_models_and_predictions(cli, model_folder, table, out):
    accuracy = json.loads(cli("evaluate", model_folder, table, "--json").out)["accuracy"]
    cli("predict", model_folder, table, "--out", out, "--label", "label", "--keep", "split")
    for arguments in ([model_folder, model_folder, table], [out, model_folder, table], [out, out]):
        result = json.loads(cli("compare", *arguments, "--json").out)
        assert (result["documents"], result["first_accuracy"], result["p_value"]) == (20, accuracy, 1)
    assert "10 documents" in cli("compare", out, model_folder, table, "--split", "split").out


def test_with_a_file_a_project_stands_for_its_model(cli, model_folder, table):
    shutil.copytree(model_folder, "study/data/model")
    Path("study/data/predictions.parquet").touch()
    result = json.loads(cli("compare", "study", model_folder, table, "--json").out)
    assert (result["documents"], result["p_value"]) == (20, 1)


def test_compare_says_what_it_lacks(cli, model_folder, table, reviews_csv):
    cli("predict", model_folder, table, "--out", "p.csv")
    assert "compare A B FILE" in cli("compare", model_folder, model_folder).err
    assert "compare A B FILE" in cli("compare", "p.csv", "p.csv").err
    assert "a row for each" in cli("compare", "p.csv", "p.csv", reviews_csv).err
