import gc

import pyarrow as pa
import pytest

import docstrata
from docstrata.corpus.tables.writing import open_writer
from docstrata.system.errors import UserError
from tests.damage import little_room


def test_parse_keeps_the_earlier_file(reviews_csv, cli, tmp_path):
    (out := tmp_path / "trees.jsonl").write_text("old")
    with little_room():
        result = cli("parse", reviews_csv, "--out", out)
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


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_workbook_that_cannot_be_closed_is_an_error(tmp_path):
    with (
        little_room(),
        pytest.raises(UserError, match="no room"),
        open_writer(tmp_path / "out.xlsx") as writer,
    ):
        writer.write(pa.table({"label": ["a"]}))
    gc.collect()  # the abandoned zip file complains as it goes
    assert not list(tmp_path.iterdir())
