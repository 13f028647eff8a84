import csv
import json
import zipfile

import fastexcel
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from docstrata.corpus.tables import excel_writing
from docstrata.corpus.tables.writing import open_writer
from docstrata.system.errors import UserError

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", "\r=1"]
HARMLESS = ["-1", "+2.5", "1e-3", "C++", 'a,"b";\n\t=c', "é\u2028", "<r><script></r>", "{=1}", "http://a"]
CELLS = FORMULAS + HARMLESS
TABLE = pa.table({"=label": CELLS, "p": pa.array([-0.1] * len(CELLS), pa.float32())})


def write(path, table=TABLE):
    with open_writer(path) as writer:
        for part in (table[:0], table[:3], table[3:]):
            writer.write(part)
    return path


@pytest.mark.parametrize(("suffix", "separator"), [("csv", ","), ("TSV", "\t")])
def test_formulas_become_text_and_numbers_stay(tmp_path, suffix, separator):
    with write(tmp_path / f"a.{suffix}").open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file, delimiter=separator)
    assert header == ["'=label", "p"]
    assert rows == [[cell, "-0.1"] for cell in ["'" + formula for formula in FORMULAS] + HARMLESS]


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "parquet", "xlsx"])
def test_our_tables_read_back_as_they_were(read, tmp_path, suffix):
    cells = ["-AbC20", "'-AbC20", "''=1", "'-1", "'tis", *(cell for cell in CELLS if "\r" not in cell)]
    table = pa.table({"row": range(1, len(cells) + 1), "text": cells, "=id": cells})
    rows = read(write(tmp_path / f"a.{suffix}", table), labels="ignored", keep=("=id",))
    assert [row["text"] for row in rows] == [row["kept"]["=id"] for row in rows] == cells


def test_an_apostrophe_in_a_users_table_stays(texts):
    assert texts("id,text\n1,'@ann is late' he said\n") == ["'@ann is late' he said"]


def test_json_lines_and_parquet_are_verbatim(tmp_path):
    lines = write(tmp_path / "a.jsonl").read_text(encoding="utf-8").splitlines()
    assert list(map(json.loads, lines)) == [{"=label": cell, "p": -0.1} for cell in CELLS]
    assert pq.read_table(write(tmp_path / "new/a.parquet")).equals(TABLE)


def test_excel_holds_text_and_numbers_but_no_formula(tmp_path):
    path = write(tmp_path / "a.xlsx")
    sheet = fastexcel.read_excel(path).load_sheet(0).to_arrow()
    assert sheet.to_pydict() == {"=label": CELLS, "p": [-0.1] * len(CELLS)}
    with zipfile.ZipFile(path) as archive:
        assert b"<f>" not in archive.read("xl/worksheets/sheet1.xml")


def test_what_excel_cannot_hold_is_an_error(tmp_path, monkeypatch):
    with pytest.raises(UserError, match="40,000 characters"):
        write(tmp_path / "a.xlsx", pa.table({"text": ["a" * 40_000]}))
    monkeypatch.setattr(excel_writing, "MOST_ROWS", 5)
    with pytest.raises(UserError, match="5 rows"):
        write(tmp_path / "b.xlsx")


def test_standard_output(capsys):
    write(None, pa.table({"label": ["é", None]}))
    assert capsys.readouterr().out == 'label\né\n""\n'


def test_an_unknown_suffix_is_refused_before_any_work(tmp_path):
    with pytest.raises(UserError, match=r"\.csv"), open_writer(tmp_path / "a.html"):
        pytest.fail("the writer opened")


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "xlsx"])
def test_a_failed_run_leaves_the_earlier_file(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    path.write_text("earlier")
    with pytest.raises(KeyboardInterrupt), open_writer(path) as writer:
        writer.write(TABLE)
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "earlier"
