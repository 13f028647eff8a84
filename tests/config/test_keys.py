"""Each setting is declared once, and all else follows from that."""

from pathlib import Path

import pytest
from ruamel.yaml import YAML

from docstrata.config import manual
from docstrata.config.declaring import Owner
from docstrata.config.keys import DECLARATIONS, NETWORK_KEYS, declarations_of, value_of
from docstrata.config.resolve import flatten, read_params, resolve
from docstrata.config.sections import ModelSettings
from docstrata.config.workspace import Workspace
from docstrata.steps import budget, plan

ROOT = Path(__file__).parents[2]


def test_no_key_can_be_left_without_an_owner():
    class Extended(ModelSettings):
        depth: int = 2

    with pytest.raises(TypeError, match=r"model\.depth has no owner"):
        declarations_of("model", Extended)
    assert list(DECLARATIONS) == list(flatten(resolve({}).model_dump()))
    assert {declaration.owner for declaration in DECLARATIONS.values()} == set(Owner)


def test_only_the_networks_keys_bring_in_the_network():
    """Each key is given the value that it has anyway."""
    unset = resolve({"data.name": "file"})
    bringing = []
    for key in DECLARATIONS:
        if resolve({"data.name": "file", key: value_of(unset, key)}).model.network is True:
            bringing.append(key)
    assert (
        {"model.hidden", "train.lr", "embed.width", "vocab.lowercase"} <= set(bringing) <= set(NETWORK_KEYS)
    )
    stack_keys = {
        "model.cascade",
        "model.encoder_pieces",
        "train.class_weights",
        "train.seed",
        "embed.threads",
    }
    assert stack_keys.isdisjoint(bringing)


def test_params_yaml_and_the_manual_are_those_of_the_declarations():
    cure = "run python -m docstrata.config.manual"
    page = (ROOT / "docs/settings.md").read_text(encoding="utf-8")
    assert page == manual.page_text(page), cure
    assert (ROOT / "params.yaml").read_text(encoding="utf-8") == manual.params_text(), cure


@pytest.mark.parametrize(
    "chosen",
    [
        {"data.features": ["price"]},
        {"data.extra_text": "more.txt"},
        {"model.fusion": False},
        {"model.name": "fast"},
        {"model.subword_vectors": True},
        {"model.transformer": "folder", "model.tune_transformer": True},
        {"embed.path": "glove.txt", "vocab.unk_share": 0.1},
    ],
)
def test_a_setting_means_the_same_in_params_yaml_as_on_the_command_line(chosen):
    chosen = {"data.name": "file", "data.path": "a.csv", **chosen}
    assert resolve(read_params(ROOT / "params.yaml") | chosen) == resolve(chosen)


def test_the_trees_of_a_stored_params_file_do_not_bring_in_the_network():
    trees = read_params(ROOT / "tests/release/stored/params.yaml")["parse.trees"]
    assert trees == "parsed"
    assert resolve({"data.name": "file", "parse.trees": trees}).model.network == "auto"


def test_dvc_tracks_each_plan_and_decision_for_its_step():
    stages = YAML(typ="safe").load(ROOT / "dvc.yaml")["stages"]
    planned = [name for name, stage in stages.items() if f"data/plan/{name}.json" in stage.get("deps", [])]
    assert sorted(planned) == plan.STEPS
    for step in budget.INFORMED_STEPS:
        assert f"data/budget/{step}.json" in stages[step]["deps"]


def test_a_step_reads_typed_settings_and_only_its_own_sections(tmp_path):
    work = Workspace(tmp_path, tmp_path)
    plan.run(work, resolve({"embed.width": 7, "vocab.min_count": 3}))
    settings = work.read_plan("embed")
    assert (settings.embed.width, settings.vocab.min_count) == (7, 3)
    assert not hasattr(settings, "train")
