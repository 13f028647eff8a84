import gzip
import io
import json
import tarfile
from datetime import date
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from docstrata.system.errors import UserError

OBJECTS = [{"text": "A fine café", "label": "pos"}, {"text": "Cold\u2028soup", "label": "neg"}]
PAIRS = [(row["text"], row["label"]) for row in OBJECTS]
JSON_LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in OBJECTS)
CSV = "text,label\nA fine café,pos\nCold\u2028soup,neg\n"


def parquet(**columns):
    out = io.BytesIO()
    pq.write_table(pa.table(columns), out)
    return out.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        JSON_LINES,
        JSON_LINES.replace("\n", "\r\n\r\n").encode("utf-16"),
        gzip.compress(JSON_LINES.encode()),
        json.dumps(OBJECTS),
        json.dumps(OBJECTS, indent=2),
        "".join(json.dumps(row, indent=2) for row in OBJECTS),
        "".join(json.dumps(rows) + "\n" for rows in (OBJECTS[:1], [], OBJECTS[1:])),
        json.dumps({"train": OBJECTS[:1], "test": OBJECTS[1:]}),
        json.dumps({"description": "Reviews", "data": OBJECTS}),
        json.dumps({key: [row[key] for row in OBJECTS] for key in OBJECTS[0]}),
        json.dumps({key: {n: row[key] for n, row in enumerate(OBJECTS)} for key in OBJECTS[0]}),
        json.dumps([{"review": {"text": text}, "label": [label]} for text, label in PAIRS]),
        CSV,
        parquet(text=[text for text, _ in PAIRS], label=pa.array(["pos", "neg"]).dictionary_encode()),
    ],
    ids=range(14),
)
@pytest.mark.parametrize("name", ["data.jsonl", "r [1].CSV", "data.txt", "data.xlsx"])
def test_content_decides_the_format(pairs, content, name):
    assert pairs(content, name) == PAIRS


def test_json_values_become_text_as_written(pairs):
    values = ["5", "5.0", "true", "null", "NaN", '""', "[]", '"NA"']
    content = "".join(f'{{"text": 7, "label": {value}}}\n' for value in values)
    labels = ["5", "5.0", "true", None, None, None, "[]", "NA"]
    assert pairs(content, "a.jsonl") == [("7", label) for label in labels]


def test_one_json_document_is_not_replaced_by_its_annotations(texts):
    assert texts('{"body": "Ann left", "entities": [{"text": "Ann"}]}', "a.jsonl") == ["Ann left"]


def test_json_strings_missing_keys_and_half_an_emoji(texts):
    assert texts('["cut \\ud83d", null, "whole \\ud83d\\ude00"]', "a.json") == ["cut \ufffd", "", "whole 😀"]
    assert texts('{"id": 1}\n{"text": "fine"}\n', "a.jsonl") == ["", "fine"]


@pytest.mark.parametrize(
    "line", ['{"text": "cut', '{"text": "a", "label": [[0, 1, "x"]]}', "[1, 2]", "[" * 9999]
)
def test_a_bad_json_line_is_named(read, line):
    with pytest.raises(UserError, match="line 3"):
        read(JSON_LINES + line + "\n", "a.jsonl")


def test_parquet_values_become_text(read):
    content = parquet(
        text=["a", None], label=[5.0, float("nan")], day=[date(2024, 1, 2), None], tags=[["x"], []]
    )
    rows = read(content, "a.parquet", keep=("day", "tags"))
    assert [(row["text"], row["label"]) for row in rows] == [("a", "5"), ("", None)]
    assert rows[0]["kept"] == {"day": "2024-01-02", "tags": '["x"]'}


def test_excel_values_become_text(pairs, workbook, caplog):
    labels = [5, 5.5, "01", "NA", True, date(2024, 1, 2), None, float("nan")]
    path = workbook(
        Sheet=[["Survey"], [], [None, "Text", "Label"], *([None, "a\r\nb", cell] for cell in labels)]
    )
    assert pairs(path) == [
        ("a\nb", cell) for cell in ["5", "5.5", "01", "NA", "true", "2024-01-02", None, None]
    ]
    assert "the first in row 11" in caplog.text


def test_excel_numbers_are_not_rounded(pairs, workbook):
    labels = [1.2e-10, 0.1234567890123, -2.5, 12345678901234, "0.50"]
    found = pairs(workbook(Sheet=[["text", "label"], *(["a", cell] for cell in labels)]))
    assert [label for _, label in found] == list(map(str, labels))


@pytest.mark.parametrize(("top", "left"), [(0, 0), (2, 1)])
def test_merged_cells_count_for_each_row_and_ids_are_as_shown(read, tmp_path, top, left):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet("Empty")
        sheet = book.add_worksheet("Data & more")
        if top:
            sheet.merge_range(0, left, 1, left + 2, "Our reviews")
        sheet.write_row(top, left, ["id", "label", "text"])
        for row, code in enumerate(["000000", '"T-"000', "00\\-0", "0.00"], top + 1):
            sheet.write(row, left, 1234, book.add_format({"num_format": code}))
            sheet.write(row, left + 2, "Some words")
        sheet.merge_range(top + 1, left + 1, top + 3, left + 1, "pos")
    assert [(row["id"], row["label"]) for row in read(tmp_path / "a.xlsx", id="id")] == [
        ("001234", "pos"),
        ("T-1234", "pos"),
        ("123-4", "pos"),
        ("1234", None),
    ]


def test_a_spreadsheets_error_is_no_label_in_csv_either(pairs):
    assert pairs("text,label\nFine,#N/A\n") == [("Fine", None)]


def test_a_late_text_label_in_a_column_of_numbers(pairs, workbook):
    assert pairs(workbook(Sheet=[["text", "label"], *[["a", 1]] * 1100, ["b", "other"]]))[-1] == (
        "b",
        "other",
    )


def test_choosing_a_sheet(pairs, workbook):
    data = [["text", "label"], *PAIRS]
    assert pairs(workbook(Empty=[], Notes=[["Ask Ann about this"]], Data=data)) == PAIRS
    path = workbook(May=data, June=data[:2])
    assert pairs(path, sheet="june") == PAIRS[:1]
    for sheet in (None, "July"):
        with pytest.raises(UserError, match=r"--sheet.*'May', 'June'"):
            pairs(path, sheet=sheet)


def test_a_text_file_is_one_document_or_one_a_line(texts, caplog):
    assert texts("One, two.\r\n\r\nThree.\r\n", "a.txt") == ["One, two.\n\nThree."]
    assert texts("One, two.\r\n\r\nThree.\r\n", "a.txt", lines=True) == ["One, two.", "", "Three."]
    assert texts("ok", "a.txt") == texts("ok\n", "a.txt") == ["ok"]
    assert texts("", "a.txt") == [""]
    assert not caplog.text


def test_a_table_saved_as_text_is_a_table(texts):
    assert len(texts(CSV.encode("utf-16"), "a.txt")) == len(texts(JSON_LINES, "a.txt")) == 2
    assert len(texts("Review, comment, and then tell us what you think.\nThanks.\n", "a.txt")) == 1


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (CSV, ["A fine café", "Cold\u2028soup"]),
        (JSON_LINES, ["A fine café", "Cold\u2028soup"]),
        ("text\none\ntwo\n", ["one", "two"]),
        ("Review, please.\n[Thanks]\n", ["Review, please.\n[Thanks]"]),
    ],
)
def test_standard_input(texts, monkeypatch, content, expected):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content.encode())))
    assert texts(Path("-")) == expected


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        ("", "a.csv", "empty"),
        ("\n", "a.jsonl", "empty"),
        ("%PDF-1.7", "a.txt", "format"),
        (b"PK\x03\x04", "a.docx", "format"),
        (b"PK\x03\x04", "a.xlsx", "damaged"),
        (gzip.compress(CSV.encode())[:-9], "a.csv.gz", "damaged"),
        (parquet(text=["a"])[:-9], "a.parquet", "damaged"),
        (Path("no/such.csv"), "", "Cannot open"),
    ],
    ids=range(8),
)
def test_an_unreadable_file_is_explained(texts, content, name, cause):
    with pytest.raises(UserError, match=cause):
        texts(content, name)


def make_folder(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"About {Path(name).stem}\n")
    return root


def test_a_folder_with_a_subfolder_per_label(read, tmp_path, caplog):
    junk = (".DS_Store", "pos/._a.txt", "pos/Thumbs.db", "__MACOSX/pos/a.txt", ".git/HEAD", "neg/scan.png")
    make_folder(tmp_path, "pos/a.txt", "neg/2024/b", "loose.txt", *junk)
    (tmp_path / "pos/c.txt").write_bytes("A naïve café\r\n".encode("cp1252"))
    assert [(row["id"], row["text"], row["label"]) for row in read(tmp_path)] == [
        ("loose.txt", "About loose", None),
        ("neg/2024/b", "About b", "neg"),
        ("pos/a.txt", "About a", "pos"),
        ("pos/c.txt", "A naïve café", "pos"),
    ]
    assert "left out: 'neg/scan.png'" in caplog.text


def test_a_document_that_cannot_be_read_is_an_error(read, tmp_path):
    with pytest.raises(UserError, match=r"cannot be read: 'neg/b\.pdf'"):
        read(make_folder(tmp_path, "pos/a.txt", "neg/b.pdf"))


@pytest.mark.parametrize("top", ["reviews", "."])
def test_a_packed_folder_reads_as_the_folder_does(read, tmp_path, top):
    folder = make_folder(tmp_path / "reviews", "pos/a.txt", "neg/b.txt")
    with tarfile.open(tmp_path / "a.tar.gz", "w:gz") as archive:
        archive.add(folder, top)
    assert read(tmp_path / "a.tar.gz") == read(folder)


def test_a_packed_path_that_leaves_its_folder_is_refused(read, tmp_path):
    with tarfile.open(tmp_path / "a.tgz", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("../a.txt"))
    with pytest.raises(UserError, match="inside its folder"):
        read(tmp_path / "a.tgz")


def test_train_and_test_folders_are_not_labels(read, tmp_path):
    make_folder(tmp_path, "train/pos/a.txt", "Test/neg/b.txt")
    rows = read(tmp_path, split="split")
    assert [(row["label"], row["part"]) for row in rows] == [("neg", "test"), ("pos", "train")]


def test_a_flat_folder_has_no_labels(read, texts, tmp_path):
    assert texts(make_folder(tmp_path, "b.txt", "a.txt")) == ["About a", "About b"]
    with pytest.raises(UserError, match="subfolder"):
        read(tmp_path)
