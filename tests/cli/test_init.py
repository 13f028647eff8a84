"""`docstrata init` on users' files. tests/end_to_end/test_project.py runs such a project."""

import logging
import stat
import subprocess
from pathlib import Path

import pytest

from docstrata.config.resolve import KEYS, read_params, resolve
from docstrata.config.workspace import Workspace
from docstrata.system.console import command_line
from docstrata.system.errors import UserError
from tests.corpora import reviews, write_csv
from tests.release.cases import command_flags

TEXTS, LABELS = reviews(60)


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_csv(tmp_path / "reviews.csv", ["text", "label"], zip(TEXTS, LABELS, strict=True))


def test_it_takes_the_options_of_train():
    flags = {name: set(command["options"]) for name, command in command_flags().items()}
    assert flags["train"] - flags["init"] == {"--out", "--device", "--mlflow"}


def test_files_and_options_reach_the_project_and_no_text_reaches_git(cli):
    rows = [
        f"{text} Très bien.;{label};{row % 2}"
        for row, (text, label) in enumerate(zip(TEXTS, LABELS, strict=True))
    ]
    Path("avis #1: été.csv").write_text("\r\n".join(["null;2020;no", *rows]), encoding="cp1252")
    Path("avis #1: été.csv").chmod(0o600)
    Path("kinds.txt").write_text("pos\nneg\n")
    Path("more.txt").write_text("\n".join(reviews(20, seed=1)[0]))
    options = ["--text", "null", "--label", "2020", "--feature", "no", "--ignore", r"bien\.$"]
    options += ["--categories", "kinds.txt", "--time", "2m", "-Sdata.extra_text=more.txt"]
    assert cli("init", "study", "avis #1: été.csv", *options).status == 0

    settings = resolve(read_params(Path("study/params.yaml")))
    data = settings.data
    assert (data.text, data.label, data.features, data.ignore) == (["null"], "2020", ["no"], [r"bien\.$"])
    assert settings.train.time == 120
    assert Path("study", data.path).read_bytes() == Path("avis #1: été.csv").read_bytes()
    assert data.categories == "inputs/kinds.txt" and Path("study/inputs/kinds.txt").exists()
    assert Path("study", data.extra_text).samefile("more.txt")
    assert stat.S_IMODE(Path("study").stat().st_mode) == 0o700
    listing = subprocess.check_output(["git", "ls-files", "inputs*"], cwd="study", text=True)
    assert listing == "inputs.dvc\n"
    assert subprocess.check_output(["git", "status", "--porcelain"], cwd="study") == b""


def test_folders_and_files_of_one_name_are_kept_apart(cli):
    for seed, folder in enumerate(("old", "new")):
        for row, (text, label) in enumerate(zip(*reviews(40, seed), strict=True)):
            file = Path(folder, "mail", label, f"{row}.txt")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
    Path("old/mail/.hidden").write_text("No document.")
    Path("old/mail/pos/up").symlink_to("..")
    assert cli("init", "study", "old/mail", "new/mail").status == 0
    assert read_params(Path("study/params.yaml"))["data.path"] == ["inputs/old/mail", "inputs/new/mail"]
    assert len([path for path in Path("study/inputs").rglob("*") if path.is_file()]) == 80


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("study missing.csv", "there is no file"),
        ("study reviews.csv --label verdict", "verdict"),
        ("study reviews.csv -Smodel.hiden=8", "did you mean model.hidden"),
        ("study -", "save the pipe"),
        ("study .", "inside the documents' folder"),
        ("reviews.csv", "docstrata init DIR reviews.csv"),
    ],
)
def test_a_mistake_leaves_no_project(arguments, words, cli):
    result = cli("init", *arguments.split())
    assert result.status == 2 and words in result.err
    assert list(Path().iterdir()) == [Path("reviews.csv")]


def test_a_failed_commit_leaves_no_project(cli, monkeypatch):
    monkeypatch.setenv("GIT_AUTHOR_DATE", "no date")
    result = cli("init", "study")
    assert result.status == 2 and "git commit" in result.err and not Path("study").exists()


def test_an_experiment_reads_its_own_copy_of_what_dvc_tracks(tmp_path):
    work = Workspace(tmp_path / "copy", tmp_path)
    for name in ("inputs/a.csv", "inputs.dvc", "notes/a.csv"):
        (work.root / name).parent.mkdir(exist_ok=True)
        (work.root / name).touch()
    assert work.locate("inputs/a.csv") == work.root / "inputs/a.csv"
    assert work.locate("notes") == tmp_path / "notes"  # git may have only a part of it


def test_a_setting_of_the_network_says_that_it_brings_one_in(caplog):
    caplog.set_level(logging.INFO)
    for chosen in ({}, {"model.network": "auto"}, {"model.network": True}, {"model.name": "han"}):
        resolve({"data.name": "file", "model.hidden": 128} | chosen)
    assert caplog.text.count("model.hidden is a setting of the network") == 1


def test_a_stages_advice_names_the_setting_for_an_option(capsys):
    from stages.hints import SETTINGS, naming_settings

    assert set(SETTINGS) == set(command_flags()["init"]["options"]) - {"-S", "--set"}
    assert set(SETTINGS.values()) <= set(KEYS)
    with pytest.raises(SystemExit), command_line(), naming_settings():
        for part in ("the network", "the encoder"):
            logging.getLogger("docstrata.steps").info("--time 2m would add %s", part)
        raise UserError("name one with --label")
    assert capsys.readouterr().err.splitlines() == [
        "--time 2m would add the network (in params.yaml, --time is train.time)",
        "--time 2m would add the encoder",
        "error: name one with --label (in params.yaml, --label is data.label)",
    ]
