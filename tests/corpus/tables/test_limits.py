import gzip
import json

import pytest
import xlsxwriter

from docstrata.corpus.tables import TableOptions, limits, open_documents
from docstrata.system.errors import UserError


@pytest.mark.parametrize(
    ("name", "form"),
    [("a.txt", "{}\n"), ("a.csv", 'text\n"{}"\n'), ("a.jsonl", '{{"text": "{}"}}\n')],
)
def test_the_longest_document(texts, name, form):
    longest = "word " * (limits.DOCUMENT_CHARACTERS // 5)
    assert texts(form.format(longest), name) == [longest]
    with pytest.raises(UserError, match="limit of 2,000,000 characters"):
        texts(form.format(longest + "s"), name)


@pytest.mark.parametrize(
    ("limit", "name", "content"),
    [
        ("ROW_CHARACTERS", "a.csv", "text,label\n" + "a" * 200 + ",b\n"),
        ("MOST_COLUMNS", "a.csv", "text,label" + "," * 200),
        ("LABELLED_FILE_BYTES", "a.csv", "text,label\n" + "a,b\n" * 50),
        ("JSON_ARRAY_CHARACTERS", "a.json", json.dumps([{"text": "a", "label": "b"}] * 9, indent=1)),
    ],
    ids=range(4),
)
def test_text_formats_past_a_limit(read, monkeypatch, limit, name, content):
    monkeypatch.setattr(limits, limit, 100)
    with pytest.raises(UserError, match="limit of 100 "):
        read(content, name)


def test_prediction_has_no_limit_on_the_file(texts, monkeypatch):
    monkeypatch.setattr(limits, "LABELLED_FILE_BYTES", 100)
    assert len(texts("text,label\n" + "a,b\n" * 50)) == 50


@pytest.mark.parametrize("limit", ["WORKBOOK_BYTES", "UNPACKED_WORKBOOK_BYTES"])
def test_a_workbook_past_a_limit(read, workbook, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 100)
    with pytest.raises(UserError, match="limit of 100 "):
        read(workbook(Sheet=[["text", "label"], ["a", "b"]]))


def test_one_far_cell_does_not_fill_memory(read, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "text")
        sheet.write("BZ1000000", "oops")
    with pytest.raises(UserError, match="near BZ1000000"):
        read(tmp_path / "a.xlsx")


def test_a_gzip_bomb(texts):
    with pytest.raises(UserError, match="times its packed size"):
        texts(gzip.compress(b"text\n") + gzip.compress(b"\n" * 10**6) * 2000, "a.csv.gz")


@pytest.mark.parametrize(
    ("row", "n_rows", "first_batch"), [("a", 3500, 1000), ("a" * 10**6, 14, 4)], ids=range(2)
)
def test_batches_come_before_the_rest_is_read(tmp_path, row, n_rows, first_batch):
    path = tmp_path / "a.csv"
    path.write_text("text,label\n" + f"{row},b\n" * n_rows + "too,many,cells\n")
    with open_documents(path, TableOptions(), "required") as source:
        batches = source.batches()
        assert next(batches).num_rows == first_batch
        assert next(batches)["row"][0].as_py() == first_batch + 1
        with pytest.raises(UserError, match=f"line {n_rows + 2} "):
            list(batches)
