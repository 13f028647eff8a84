"""A model folder holds one whole model, whatever happens while it is written or read."""

import json
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import docstrata
from docstrata.api import bulk
from docstrata.stack import folder as model_files
from docstrata.system.version import VERSION

OLD, NEW = (Path(__file__).parents[1] / name for name in ("format_2/strata", "format_1/hahnn-cnn"))
TEXTS = ["The soup was superb.", "The waiter was rude."]


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(OLD, tmp_path / "model")


def test_a_kill_at_any_step_of_saving_leaves_a_whole_model(tmp_path, monkeypatch):
    new, found = docstrata.load(NEW), []
    for allowed in count():
        folder, steps = shutil.copytree(OLD, tmp_path / str(allowed)), count()
        with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
            for name in ("rename", "replace", "unlink", "rmdir"):

                def mortal(*arguments, act=getattr(Path, name), left=allowed, steps=steps, **options):  # noqa: B008
                    if next(steps) >= left:
                        raise KeyboardInterrupt
                    return act(*arguments, **options)

                patch.setattr(Path, name, mortal)
            new.save(folder)
            break
        found.append(docstrata.load(folder).description.model.name)
        new.save(folder)
        assert {each.name for each in folder.iterdir()} >= {each.name for each in NEW.iterdir()}
        assert not list(folder.glob(".*"))
    assert found[0] == "strata" and set(found[1:]) == {"hahnn-cnn"} and len(found) > 5


def test_a_model_that_is_replaced_while_it_is_read_loads_whole(folder, monkeypatch):
    waiting, read = [docstrata.load(NEW)], model_files._read

    def interrupted(folder, name):
        if name == "weights.safetensors" and waiting:
            waiting.pop().save(folder)
        return read(folder, name)

    monkeypatch.setattr(model_files, "_read", interrupted)
    assert docstrata.load(folder).description.model.name == "hahnn-cnn"


def test_one_model_answers_a_whole_stream_though_its_folder_is_retrained(folder, monkeypatch):
    monkeypatch.setattr(bulk, "CHARACTERS_ALONE", 1)
    monkeypatch.setenv("DOCSTRATA_WORKERS", "1")
    answers = bulk.predict_stream(docstrata.load(folder), [pa.table({"text": TEXTS})] * 2)
    _, first = next(answers)
    docstrata.load(NEW).save(folder)
    assert next(answers)[1] == first != docstrata.load(folder).predict_table(TEXTS)


@pytest.mark.parametrize("kept", [0, 10, 200])
def test_a_truncated_manifest_is_replaced(folder, kept):
    (folder / "model.json").write_bytes((folder / "model.json").read_bytes()[:kept])
    with pytest.raises(docstrata.UserError, match="retrain"):
        docstrata.load(folder)
    docstrata.load(NEW).save(folder)
    assert docstrata.load(folder).description.model.name == "hahnn-cnn"


def test_a_manifest_cannot_name_a_file_outside_its_folder(folder):
    (outside := folder.with_name("notes.txt")).write_text("mine")
    manifest = json.loads((folder / "model.json").read_bytes())
    manifest["sha256"]["../notes.txt"] = "0"
    (folder / "model.json").write_text(json.dumps(manifest))
    docstrata.load(NEW).save(folder)
    assert outside.read_text() == "mine"


def test_a_setting_from_a_later_version_is_no_change_of_format(folder):
    manifest = json.loads((folder / "model.json").read_bytes())
    manifest["model"]["later"] = 1
    (folder / "model.json").write_text(json.dumps(manifest))
    np.testing.assert_array_equal(*(docstrata.load(each).predict_proba(TEXTS) for each in (folder, OLD)))


def test_a_folder_says_what_made_it(model_folder, reviews_csv):
    from docstrata.system.storage import content_hash
    from tests.corpora import QUICK

    made = json.loads((model_folder / "model.json").read_bytes())["provenance"]
    assert made["version"] == VERSION and made["train"]["epochs"] == QUICK["train.epochs"]
    assert made["data"]["name"] == "file" and 150 <= made["data"]["train"] + made["data"]["validation"] <= 170
    source = json.loads((model_folder / "trained_on.json").read_bytes())
    assert source == {"file": "reviews.csv", "sha256": content_hash(reviews_csv)}
