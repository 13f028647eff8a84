"""What `--out` may replace, and who may read what it writes."""

import os
import shutil
import stat
import sys

import pytest

from docstrata.api.classifier import Classifier
from tests.corpora import reviews, write_csv

OUTPUTS = [
    *(("predict", f"out.{suffix}") for suffix in ("csv", "tsv", "jsonl", "parquet", "xlsx")),
    ("suggest", "out.csv"),
    ("explain", "out.html"),
    ("explain", "out.json"),
]


@pytest.fixture
def pool(tmp_path):
    return write_csv(tmp_path / "pool.csv", ["review"], zip(reviews(6, seed=3)[0]))


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def refused(result):
    return result.status == 2 and "--force" in result.err.splitlines()[-1]


@pytest.mark.parametrize(("command", "name"), OUTPUTS)
def test_a_command_replaces_its_own_output_until_it_is_edited(cli, model_folder, pool, command, name):
    out = pool.with_name(name)
    arguments = (command, model_folder, pool, "--out", out)
    assert cli(*arguments).status == 0
    out.chmod(0o600)
    assert cli(*arguments).status == 0

    # The edit keeps the file's length and its time, so only its bytes show it.
    before = out.stat()
    edited = out.read_bytes().swapcase()
    out.write_bytes(edited)
    os.utime(out, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert refused(cli(*arguments)) and out.read_bytes() == edited

    assert cli(*arguments, "--force").status == 0
    assert out.read_bytes() != edited and mode(out) == 0o600
    assert sorted(pool.parent.iterdir()) == [out, pool]


def test_other_files_are_refused_before_the_model_loads(cli, model_folder, pool, tmp_path, monkeypatch):
    labelled = write_csv(tmp_path / "labelled.csv", ["text", "label"], [("Good.", "pos")])
    suggested = tmp_path / "next.csv"
    read_only = tmp_path / "final.csv"
    cli("suggest", model_folder, pool, "--out", suggested)
    cli("predict", model_folder, pool, "--out", read_only)
    read_only.chmod(0o444)
    monkeypatch.setattr(Classifier, "load", lambda *_: pytest.fail("the work began"))
    for out in (labelled, suggested, read_only):
        assert refused(cli("predict", model_folder, pool, "--out", out))
    assert refused(cli("explain", model_folder, pool, "--out", model_folder / "model.json"))


def test_an_input_is_left_alone_even_if_the_command_wrote_it(cli, model_folder, pool, tmp_path, monkeypatch):
    out = tmp_path / "out.csv"
    cli("predict", model_folder, pool, "--keep", "review", "--out", out)
    with out.open() as stream:
        monkeypatch.setattr(sys, "stdin", stream)
        assert "standard input" in cli("predict", model_folder, "-", "--out", out).err
    link = tmp_path / "link.csv"
    link.hardlink_to(out)
    assert "overwrite the input" in cli("predict", model_folder, link, "--out", out, "--force").err


def test_an_empty_file_and_a_moved_output_are_replaced(cli, model_folder, pool, tmp_path):
    out = tmp_path / "out.csv"
    out.touch()
    assert cli("predict", model_folder, pool, "--out", out).status == 0
    copy = shutil.copy2(out, tmp_path / "copy.csv")
    assert cli("predict", model_folder, pool, "--out", copy).status == 0


@pytest.mark.parametrize("input_mode", [0o600, 0o640, 0o644])
def test_a_new_output_has_no_more_readers_than_its_input(cli, model_folder, pool, tmp_path, input_mode):
    usual_mode = mode(pool)
    pool.chmod(input_mode)
    cli("suggest", model_folder, pool, "--out", tmp_path / "next.csv")
    assert mode(tmp_path / "next.csv") & 0o444 == input_mode & usual_mode & 0o444


def test_parse_leaves_a_folder_with_a_corrected_tree_alone(cli, pool, tmp_path):
    folder = tmp_path / "trees"
    arguments = ("parse", pool, "--format", "rs3", "--out", folder)
    assert cli(*arguments).status == 0
    (folder / "notes.rs3").write_text("Mine.")
    assert cli(*arguments).status == 0
    (folder / "1.rs3").unlink()
    (folder / "5.rs3").write_text("Corrected.")
    assert refused(cli(*arguments)) and not (folder / "1.rs3").exists()
    assert cli(*arguments, "--force").status == 0
    assert (folder / "5.rs3").read_text() != "Corrected."
