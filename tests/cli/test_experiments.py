"""The table of experiments, and `compare` by name, in a real DVC project whose one stage is a stand-in."""

import json
import re
from pathlib import Path

from docstrata.steps.workflow.project.commands import dvc, git
from docstrata.steps.workflow.project.experiments import FINISHED, Run
from docstrata.steps.workflow.project.table import format_runs, ranked

PIPELINE = """
stages:
  evaluate:
    cmd: "true"
    params: [model]
    metrics:
      - metrics/test.json: { cache: false }
"""


def scores(held_out, validation=0.5, documents=200, loss=0.5, metric="accuracy"):
    figures = {f"held_out_{metric}": held_out, f"validation_{metric}": validation, metric: 0.123}
    return figures | {"held_out_documents": documents, "held_out_loss": loss}


def finished(name, figures, asked=(), resolved=(), members=("network",)):
    resolved = {"model.hidden": 64, "model.cell": "gru"} | dict(asked) | dict(resolved)
    return Run(name, None, FINISHED, dict(asked), resolved, list(members), "code", figures)


def cells(printed):
    return [re.split(r"\s{2,}", line) for line in printed.split("\n\n")[0].splitlines()]


def test_the_table_has_the_values_that_were_used_and_no_test_score():
    runs = [
        finished("main", scores(0.8)),
        finished("wide", scores(0.9), {"model.hidden": 128}, {"model.cell": "lstm"}),
        finished("same", scores(0.8, loss=0.4), {"model.hidden": 64, "train.seed": None}),
    ]
    printed = format_runs(runs)
    assert cells(printed) == [
        ["experiment", "held-out accuracy", "loss", "rows", "model.hidden"],
        ["wide", "90.0%", "0.500", "200", "128"],
        ["same", "80.0%", "0.400", "200", "64"],
        ["main", "80.0%", "0.500", "200", "64"],
    ]
    assert "(--wide): model.cell." in printed
    assert {"lstm", "12.3%"} <= set(cells(format_runs(runs, wide=True))[1])


def test_runs_are_ranked_only_on_rows_and_a_metric_that_they_share():
    runs = [
        finished("network", scores(0.9, validation=0.9, documents=30)),
        finished("rating", scores(0.99, validation=0.99, metric="pearson")),
        finished("no labels", {}),
        finished("folds", scores(0.8, validation=0.95)),
    ]
    assert [run.name for run in ranked(runs)] == ["folds", "network", "rating", "no labels"]
    printed = format_runs(runs)
    assert cells(printed)[0][:2] == ["experiment", "validation accuracy"]
    assert "held-out" not in printed
    assert "on the validation rows alone" in printed and "tied" not in printed
    assert "held-out accuracy" in cells(format_runs(runs, wide=True))[0]


def test_a_tie_is_named_and_a_setting_that_no_member_reads_is_not_shown():
    runs = [
        finished("main", scores(0.8), members=["ngrams"]),
        finished("wide", scores(0.8), {"model.hidden": 128}, members=["ngrams", "network"]),
        finished("svm", scores(0.7), resolved={"model.cell": "lstm", "model.hidden": 50}, members=["linear"]),
    ]
    printed = format_runs(runs, wide=True)
    assert [row[-1] for row in cells(printed)] == ["model.hidden", "-", "128", "-"]
    assert "tied for the lead: main, wide." in printed and "model.cell" not in printed


def test_an_edited_file_is_a_difference():
    runs = [finished(name, scores(0.8), resolved={"sha256.data.path": name * 64}) for name in "ab"]
    printed = format_runs(runs)
    assert [row[-1] for row in cells(printed)] == ["sha256.data.path", "aaaaaaa", "bbbbbbb"]
    assert "may be of different rows" in printed


def leave_results(hidden, score, is_recorded=True):
    Path("params.yaml").write_text(f"model:\n  hidden: {hidden}\n")
    Path("metrics/test.json").write_text(json.dumps(scores(score)))
    if is_recorded:
        asked = {"model.hidden": hidden}
        record = {"asked": asked, "resolved": asked, "members": ["network"]}
        Path("metrics/settings.json").write_text(json.dumps(record))
    git(Path(), "add", "--all")


def test_earlier_runs_stale_scores_and_repeated_names(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "in no project" in cli("experiments").err
    git(tmp_path, "init")
    git(tmp_path, "config", "user.name", "Ada")
    git(tmp_path, "config", "user.email", "ada@localhost")
    dvc(tmp_path, "init")
    assert "no git commit" in cli("experiments").err
    Path("dvc.yaml").write_text(PIPELINE)
    Path("metrics").mkdir()
    leave_results("null", 0.6, is_recorded=False)  # as an earlier release did
    for hidden, score in ((8, 0.7), (16, 0.8)):
        git(tmp_path, "add", "--all")
        git(tmp_path, "commit", "--message", "Train")
        leave_results(hidden, score)
        dvc(tmp_path, "exp", "save", "--name", "try")
    Path("params.yaml").write_text("model:\n  hidden: 32\n")
    git(tmp_path, "commit", "--all", "--message", "Change a setting, and do not train")

    rows = cells(cli("experiments", "--all").out)[1:]
    assert {(row[1], row[-1]) for row in rows} == {("80.0%", "16"), ("70.0%", "8"), ("60.0%", "?")}
    best = re.fullmatch(r"try \((\w+)\)", rows[0][0])[1]
    assert best in cli("compare", "try", "HEAD").err
    assert f"{best} has no data/predictions.parquet" in cli("compare", best, "HEAD").err
    assert "did you mean try?" in cli("compare", "tryy", "HEAD").err
