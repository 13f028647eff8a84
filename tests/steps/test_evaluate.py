"""Which rows the `evaluate` step scores, and what its report says of them."""

import csv
import random
from types import SimpleNamespace

import numpy as np
import pytest

from docstrata.config.resolve import resolve
from docstrata.corpus.parts import RESERVED, Parts
from docstrata.steps import evaluate
from docstrata.steps.workflow.runner import open_runner
from docstrata.system.schemas import TEST
from docstrata.system.storage import read_json, read_table, write_json
from tests.corpora import write_csv

LINEAR = {"model.encoder": "none", "model.network": False, "model.ngram_search": False}


def tickets(count, telling=True):
    """Rows of random words. If they are `telling`, the first word gives the label away."""
    generator = random.Random(0)
    words = ["".join(generator.choices("bdgklmnprst", k=6)) for _ in range(300)]
    rows = []
    for _ in range(count):
        label = generator.choices(["refund", "login"], [4, 1])[0]
        opening = label if telling else "hello"
        rows.append([" ".join([opening, *generator.choices(words, k=12)]), label])
    return rows


def runner_for(folder, rows, header=("text", "label"), **chosen):
    table = {"data.name": "file", "data.path": str(write_csv(folder / "tickets.csv", header, rows))}
    return open_runner(resolve(table | LINEAR | {"tokenize.language": "en", "report.mistakes": 1} | chosen))


def written(work):
    return SimpleNamespace(
        figures=read_json(work.metrics / "test.json"),
        report=(work.data / "report.html").read_text(encoding="utf-8"),
        predictions=read_table(work.table("predictions")).to_pydict(),
    )


def test_after_an_edit_only_the_reserved_test_rows_are_scored(tmp_path):
    with runner_for(tmp_path, tickets(300, telling=False)) as runner:
        runner.run("evaluate")
        work = runner.work
        whole = written(work)
        description = read_json(work.model / "model.json")
        write_json(work.model / "model.json", description | {"edited": True})
        evaluate.run(work)
        narrowed = written(work)
        parts = Parts(work)
        linear = np.array(read_table(work.table("baselines"))["linear"].to_pylist())
    reserved = parts.column(RESERVED)[parts.rows(TEST)]
    truth = np.array(whole.predictions["true_label"])
    assert narrowed.predictions["id"] == np.array(whole.predictions["id"])[reserved].tolist()
    assert narrowed.figures["baseline_accuracy"] == pytest.approx((linear == truth)[reserved].mean())
    assert (whole.figures["left_out"], narrowed.figures["left_out"]) == (0, (~reserved).sum())
    assert "looks edited" in narrowed.report and "looks edited" not in whole.report
    assert "no better than the majority" in whole.report


def test_a_test_row_that_repeats_a_training_row_is_counted(tmp_path):
    rows = tickets(120)
    parted = [[*row, "train"] for row in rows[:90]] + [[*row, "test"] for row in rows[87:]]
    with runner_for(tmp_path, parted, ("text", "label", "part"), **{"data.split": "part"}) as runner:
        runner.run("evaluate")
        found = written(runner.work)
        with (runner.work.plots / "learning_curve.csv").open() as file:
            columns = next(csv.reader(file))
    assert (found.figures["documents"], found.figures["left_out"]) == (30, 3)
    assert "left out of the scores: 3." in found.report and "no better than" not in found.report
    assert (found.figures["held_out_documents"], found.figures["held_out_accuracy"]) == (90, 1)
    assert "validation_score" in columns and "validation_accuracy" not in columns
