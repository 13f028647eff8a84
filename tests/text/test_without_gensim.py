"""gensim is an extra: only paragraph vectors need it, and they say so in one line."""

import subprocess
import sys
from pathlib import Path

import pytest

import docstrata
from docstrata.steps import download
from tests.programs import python_command

TESTS = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def hide_gensim(monkeypatch):
    monkeypatch.setitem(sys.modules, "gensim", None)


@pytest.mark.parametrize("setting", ["model.paragraph_vector=8", "model.name=paragraph-vector"])
def test_training_names_the_extra_before_any_step_runs(cli, reviews_csv, tmp_path, monkeypatch, setting):
    monkeypatch.delattr(download, "run")
    result = cli("train", reviews_csv, "--out", tmp_path / "model", "-S", setting)
    *_, line = result.err.splitlines()  # a notice that the setting brings in the network may come first
    assert result.status == 2 and line.startswith("error: ") and "docstrata[paragraphs]" in line
    assert not (tmp_path / "model").exists()


def test_loading_a_model_with_paragraph_vectors_names_the_extra():
    with pytest.raises(docstrata.UserError, match=r"docstrata\[paragraphs\]"):
        docstrata.load(TESTS / "format_2/strata", "cpu")


def test_other_stored_models_load_and_predict():
    """In a new process, where no module has been imported beside gensim."""
    code = """
import sys
sys.modules["gensim"] = None
import docstrata, docstrata.steps.workflow.runner
for folder in sys.argv[1:]:
    assert len(docstrata.load(folder, "cpu").predict(["The soup was superb."])) == 1
"""
    folders = [TESTS / "format_1/discourse-han", TESTS / "format_2/tfidf-svm"]
    subprocess.run(python_command(code, *folders), check=True)
