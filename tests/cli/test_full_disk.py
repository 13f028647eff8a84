import gc
import os
import tempfile

import pyarrow as pa
import pytest

import docstrata
from docstrata.corpus.tables.writing import open_writer
from docstrata.system.errors import UserError
from tests.damage import little_room


def test_parse_keeps_the_earlier_file(reviews_csv, cli, tmp_path):
    (out := tmp_path / "trees.jsonl").write_text("old")
    with little_room():
        result = cli("parse", reviews_csv, "--out", out, "--force")
    assert result.status == 2 and f"no room to write {out}" in result.err
    assert [(each, each.read_text()) for each in tmp_path.iterdir()] == [(out, "old")]


def test_a_model_that_cannot_be_saved_leaves_the_earlier_one(model_folder, tmp_path):
    model = docstrata.load(model_folder)
    model.save(tmp_path)
    before = {each: each.read_bytes() for each in tmp_path.iterdir()}
    (tmp_path / ".abcd1234.partial").mkdir()  # as a killed run leaves it
    with little_room(), pytest.raises(UserError, match="no room"):
        model.save(tmp_path)
    assert {each: each.read_bytes() for each in tmp_path.iterdir()} == before


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("n_rows", [1, 5000], ids=["while closing", "while writing rows"])
def test_a_workbook_with_no_room_is_one_error_and_leaves_nothing(n_rows, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with (
        little_room(),
        pytest.raises(UserError, match=r"no room to write .*out\.xlsx"),
        open_writer(tmp_path / "out.xlsx") as writer,
    ):
        writer.write(pa.table({"label": ["a"] * n_rows}))
    del writer
    gc.collect()  # an abandoned zip file would complain as it goes
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["pipe", "pipe.csv", "pipe.jsonl", "pipe.parquet", "pipe.xlsx"])
def test_a_pipe_is_written_to_and_not_replaced(name, tmp_path):
    os.mkfifo(pipe := tmp_path / name)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    with open_writer(pipe) as writer:
        writer.write(pa.table({"label": ["a"]}))
    assert os.read(reader, 1 << 16) and pipe.is_fifo() and list(tmp_path.iterdir()) == [pipe]
    os.close(reader)
