"""What a budget decides. Whether a run keeps to it is measured by studies/budget.py."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest

import docstrata
from docstrata.config.resolve import read_params, resolve
from docstrata.steps.budgeting.costs import Costs, Machine, Sizes
from docstrata.steps.budgeting.decisions import Budget
from docstrata.steps.workflow.graph import project_files
from docstrata.system.errors import UserError
from tests.corpora import reviews

REFERENCE = Machine()


def settled(rows, chosen=None, pieces=(100, 300, 1500), machine=REFERENCE, has_gpu=False, **more):
    settings = resolve({"data.name": "file", **(chosen or {})})
    sizes = Sizes(rows, rows * 7 // 10, rows // 5, 0, 4, 0.8 * np.mean(pieces), np.array(pieces))
    further = more.pop("further", {})
    costs = Costs(replace(sizes, **more), machine)
    budget = Budget(costs, settings.model, settings.train, settings.embed, has_gpu, further=further)
    budget.decide()
    return budget


@pytest.mark.parametrize(
    ("given", "seconds"), [(90, 90), ("90", 90), ("45s", 45), ("1.5m", 90), ("2h", 7200)]
)
def test_a_time_is_read(given, seconds):
    assert resolve({"train.time": given}).train.time == seconds


@pytest.mark.parametrize("given", [0, -5, "0s", "soon", "1h30m", True])
def test_a_bad_time_is_refused(given):
    with pytest.raises(UserError, match="90s, 10m or 2h"):
        resolve({"train.time": given})


def test_without_a_budget_the_table_alone_decides():
    small, large, slow = settled(200), settled(5000), settled(200, machine=Machine(1, 9, 100))
    assert small.decided == slow.decided
    assert (small.decided["model.network"], large.decided["model.network"]) == (False, True)
    assert small.decided["model.encoder_pieces"] == "all" and not large.decided["model.tune_encoder"]
    assert settled(200, pieces=[9000]).decided["model.encoder_pieces"] == 1024
    assert settled(200, has_gpu=True).decided["model.tune_encoder"]


@pytest.mark.parametrize("rows", [200, 5000])
def test_a_budget_is_never_overdrawn_and_its_advice_adds_what_it_names(rows):
    least = settled(rows, {"train.time": 1}).spent
    for seconds in np.geomspace(1.2 * least, 1000 * least, 30).tolist():
        budget = settled(rows, {"train.time": seconds})
        assert budget.spent <= seconds
        for what, time in re.findall(
            r"left out: (the network|the encoder|fine.*); about --time (\w+)", "\n".join(budget.notes())
        ):
            assert what not in settled(rows, {"train.time": time}).left_out.values()
    assert budget.left_out == {} and settled(rows, {"train.time": least}).decided["model.encoder"] == "none"


SHORT = {"pieces": (8, 14, 30), "further": {"encoder_2": {"name": "small", "cost": 0.5}}}


def test_short_texts_get_a_second_encoder_and_contrastive_tuning():
    def steps(*arguments, **sizes):
        return settled(*arguments, **SHORT, **sizes).decided["model.contrastive_steps"]

    assert settled(200, **SHORT).decided["model.encoder_2"] == "small"
    assert steps(200) == 0 < steps(1000) < steps(1000, {"train.time": "30m"})
    assert steps(1000, {"model.student": True}, unlabelled=5000) == 0
    assert steps(1000, {"model.student": "alone"}) == steps(1000, has_names=False) == 0
    assert steps(1000, {"model.encoder": "some/name"}) == steps(1000, {"model.tune_encoder": False}) == 0
    assert settled(1000).decided["model.contrastive_steps"] == 0
    with pytest.raises(UserError, match="needs labels with names"):
        steps(1000, {"model.contrastive_steps": 50}, has_names=False)


def test_a_long_budget_tunes_the_larger_encoder():
    def tuned(rows, chosen):
        further = {"encoder_3": {"name": "large", "cost": 4}}
        budget = settled(rows, chosen, pieces=SHORT["pieces"], further=further)
        assert budget.spent <= budget.train.time
        return budget.decided["model.contrastive_encoder"]

    assert tuned(1000, {"train.time": "30m"}) == tuned(10_000, {"train.time": "3h"}) == "encoder_3"
    assert tuned(1000, {"train.time": "4m"}) == tuned(10_000, {"train.time": "30m"}) == "encoder"
    assert tuned(1000, {"train.time": "30m", "model.contrastive_encoder": "encoder"}) == "encoder"
    with pytest.raises(UserError, match="encoder_2, which this run lacks"):
        tuned(1000, {"train.time": "30m", "model.contrastive_encoder": "encoder_2"})


@pytest.mark.parametrize("rows", [200, 5000])
def test_short_texts_keep_to_a_budget_and_its_advice_is_true(rows):
    least = settled(rows, {"train.time": 1}, **SHORT).spent
    for seconds in np.geomspace(1.2 * least, 300 * least, 12).tolist():
        budget = settled(rows, {"train.time": seconds}, **SHORT)
        assert budget.spent <= seconds
        for part, time in re.findall(r"left out: (\D*); about --time (\w+)", "\n".join(budget.notes())):
            assert part not in settled(rows, {"train.time": time}, **SHORT).left_out.values()
    assert budget.decided["model.contrastive_steps"] and not budget.decided["model.tune_encoder"]


def test_a_student_is_budgeted_without_an_encoder():
    budget = settled(200, {"model.encoder": "none", "model.student": True}, unlabelled=500)
    costs = replace(budget.costs, sizes=replace(budget.costs.sizes, pieces=np.empty(0)))
    assert costs.teaching(500, encoders=0) == budget.costs.teaching(500, encoders=0)


def test_a_member_whose_settings_were_given_is_trained_whatever_the_budget():
    decided = settled(5000, {"train.time": 1, "model.hidden": 64, "model.encoder": "some/name"}).decided
    assert decided["model.network"] and decided["model.encoder_pieces"] == 32 and decided["train.epochs"] == 1
    assert "train.epochs" not in settled(5000, {"train.time": 1, "train.epochs": 9}).decided
    untouched = read_params(project_files() / "params.yaml")
    assert resolve(untouched).model.network is True
    assert resolve(untouched | {"data.name": "file"}).model.network == "auto"
    with pytest.raises(UserError, match=r"model\.hidden is for the network"):
        resolve({"model.network": False, "model.hidden": 8})


def test_the_recorded_decisions_repeat_the_run(cli, reviews_csv, tiny, tmp_path):
    command = "train", reviews_csv, f"-Smodel.encoder={tiny}", "-Ssplit.test=0", "--out"
    first = cli(*command, tmp_path / "first", "--time", "1s")
    assert "the budget cannot be kept" in first.err and "left out: contrastive tuning" in first.err
    assert re.search(r"leaderboard.*weight +seconds\nstack .*\n(.*\n)+encoder ", first.err)
    advice = re.search(r"in place of the time: (.*)", first.err)[1]
    assert cli(*command, tmp_path / "second", *advice.split()).status == 0
    folders, texts = [tmp_path / "first", tmp_path / "second"], reviews(5, seed=1)[0]
    np.testing.assert_array_equal(*(docstrata.load(each).predict_proba(texts) for each in folders))
    decided = json.loads((folders[0] / "model.json").read_bytes())["provenance"]["decided"]
    assert decided["model.encoder_pieces"] == 32 and not decided["model.ngram_search"]


def test_a_network_that_adds_nothing_is_dropped_with_its_parser():
    texts, labels = reviews(60)
    model = docstrata.train(texts, labels, time="1h", settings={"model.encoder": "none"})
    assert list(model.model.members) == ["ngrams"] and "parser.safetensors" not in model.model.files()
    without = docstrata.train(
        texts, labels, settings=model.description.provenance["decided"] | {"model.encoder": "none"}
    )
    assert model.explain(texts[0]).to_dict() == without.explain(texts[0]).to_dict()
