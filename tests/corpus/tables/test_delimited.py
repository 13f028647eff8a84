import csv
import gzip
import io

import pytest

from docstrata.system.errors import UserError

ROWS = [
    ("The café was clean, warm and quiet.", "pos"),
    ("Slow service; cold soup", "neg"),
    ('She said "never again" and left', "neg"),
    ("Two lines here\nand the second one", "pos"),
    ("It cost £5 – worth it", "pos"),
    ("Nobody came to our table", "neg"),
]


def table(header=("text", "label"), rows=ROWS, **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n", **dialect}).writerows([header, *rows] if header else rows)
    return out.getvalue()


SAVED_FORMS = {
    "clean": table,
    "semicolons": lambda header: table(header, delimiter=";"),
    "tabs": lambda header: table(header, delimiter="\t"),
    "bars": lambda header: table(header, delimiter="|"),
    "all quoted": lambda header: table(header, quoting=csv.QUOTE_ALL),
    "backslashes": lambda header: table(header).replace('""', '\\"'),
    "padded": lambda header: table(header, delimiter="|", quoting=csv.QUOTE_ALL).replace("|", ", "),
    "bom": lambda header: table(header).encode("utf-8-sig"),
    "utf-16": lambda header: table(header, delimiter="\t").encode("utf-16"),
    "windows-1252": lambda header: table(header).encode("cp1252"),
    "crlf": lambda header: table(header).replace("\n", "\r\n"),
    "cr": lambda header: table(header).replace("\n", "\r"),
    "doubled cr": lambda header: table(header, lineterminator="\r\r\n"),
    "no final newline": lambda header: table(header).rstrip(),
    "gzip": lambda header: gzip.compress(table(header).encode()),
    "excel hint": lambda header: "sep=;\n" + table(header, delimiter=";"),
    "title": lambda header: "Guest reviews\n\n" + table(header),
    "padded title": lambda header: "Guest reviews,\n,\n" + table(header),
    "details": lambda header: "Exported by:,Ann\n# From: the desk, room 2\n" + table(header),
    "blank rows": lambda header: table(header, [(), ROWS[0], ("", ""), (" ",), *ROWS[1:], ("", ""), ()]),
    "blank columns": lambda header: table(("", *header, ""), [("", *row, "") for row in ROWS]),
    "final separators": lambda header: table(header, [(*row, "") for row in ROWS]),
    "pandas index": lambda header: table(("", *header), [(n, *row) for n, row in enumerate(ROWS)]),
    "reversed": lambda header: table(header[::-1], [row[::-1] for row in ROWS]),
    "capitals": lambda header: table([name.upper() + " " for name in header]),
    "joined files": lambda header: table(header, ROWS[:3]) + "\ufeff" + table(header, ROWS[3:]),
    "no header": lambda header: table(None),
    "numbered header": lambda header: table((0, 1)),
}


@pytest.mark.parametrize("header", [("text", "label"), ("Answer", "Kind")], ids=["familiar", "unfamiliar"])
@pytest.mark.parametrize("form", SAVED_FORMS)
def test_every_saved_form_gives_the_same_documents(read, form, header):
    rows = read(SAVED_FORMS[form](header))
    assert [(row["text"], row["label"]) for row in rows] == ROWS
    assert [row["row"] for row in rows] == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(
    "above", ["Review\n", "Exported by,Ann\n", "Document,,Outcome\n", "Hotel, May, 2024\n"]
)
def test_lines_above_a_familiar_header_are_reported(pairs, caplog, above):
    assert pairs(above + table(("text", "label", "id"), [(*row, n) for n, row in enumerate(ROWS)])) == ROWS
    assert "starts at line 2" in caplog.text


def test_values_that_sound_like_names_do_not_make_a_header(pairs):
    content = "Answer,Kind,Via\nhi there,other,web\nso good,review,email\nme too,review,email\n"
    assert len(pairs(content, label="Kind")) == 3
    assert pairs("text,kind\ntext,a\nsome more,a\n") == [("text", "a"), ("some more", "a")]


def test_group_names_above_the_header_are_ignored(pairs):
    assert pairs("Details,,Values\n" + table(("Answer", "n", "label"), [(a, 1, b) for a, b in ROWS])) == ROWS


def test_a_survey_question_is_a_header(pairs):
    assert pairs(table(("What did you think of your stay?", "Overall"))) == ROWS


def test_a_missing_header_is_reported_and_its_columns_can_be_named(pairs, caplog):
    content = '"2","Nice","Good for a night"\n"1","Grim","Damp walls"\n'
    found = pairs(content, text=("column_2", "column_3"), label="column_1")
    assert found == [("Nice\n\nGood for a night", "2"), ("Grim\n\nDamp walls", "1")]
    assert "no header" in caplog.text


def test_labels_stay_as_written(pairs):
    labels = ["0", "01", "10", "billing problem", "C++", "NA", "None", "null", "5.0"]
    assert [label for _, label in pairs(table(rows=[("Fine.", label) for label in labels]))] == labels


def test_only_real_line_ends_end_a_row(pairs):
    assert pairs("text,label\na\x85b\u2028c\x0cd,pos\n") == [("a\x85b\u2028c\x0cd", "pos")]


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ('text,label\n"two\nlines",pos\ncheap, but slow,neg\nfine,pos\n', 4),
        ("text,label\ncheap, but slow,neg\nsmall, but fine,pos\n", 2),
        ("Answer,Kind\ncheap, but slow,neg\nsmall, but fine,pos\nok,pos\n", 2),
        ("text,label\nfine,pos\ncheap, but slow,\n", 3),
        ('text,label\nfine,pos\n"never closed,neg\nfine,pos\n', 3),
        ('text,label\n"never closed,neg\n"fine, really",pos\n', 2),
        ('text,label\n"a "b, c" d",neg\n', 2),
    ],
)
def test_a_broken_row_is_an_error_that_names_its_line(read, content, line):
    with pytest.raises(UserError, match=f"line {line} "):
        read(content)


def test_stray_quotes_with_one_reading_are_kept(pairs):
    content = 'text,label\n"Great" is too kind,"neg"\nA 5" nail,neg\n'
    assert pairs(content) == [('"Great" is too kind', "neg"), ('A 5" nail', "neg")]


@pytest.mark.parametrize("separator", ",;")
@pytest.mark.parametrize("last", [4, 5, 24])
@pytest.mark.parametrize(
    "form", ["{text},{label}", "{label},{text}", "T-{n},{text},{label},", "{text},{n}.5"]
)
def test_two_stray_quotes_that_swallow_rows_are_an_error(read, form, last, separator):
    texts = [f"Room {'abcdef'[n % 6]} was as we had hoped on night {n}" for n in range(50)]
    texts[3] = '"' + texts[3]
    texts[last] += '"'
    lines = [form.format(text=text, label=["pos", "neg"][n % 2], n=n) for n, text in enumerate(texts)]
    header = form.replace("T-{n}", "id").replace("{n}.5", "score").format(text="text", label="label")
    with pytest.raises(UserError, match=f"line 5 opens a quote that closes on line {last + 2},"):
        read("\n".join([header, *lines]).replace(",", separator))


@pytest.mark.parametrize("has_id", [False, True])
@pytest.mark.parametrize(
    "text",
    [
        "Dear Ann, hello\nAll is well, thanks\nYours, Bo",
        "Hi,\nthanks",
        "Hi,\nthanks, Ann",
        "Hi,\nsorry,\nagain,\nregards,\nAnn",
        "Owed 1,000\nPaid 2,000\nFee 3,000\nTax 4,000\nWhy",
    ],
)
def test_a_letter_with_commas_is_one_text(pairs, text, has_id):
    rows = [*ROWS, ("Unread", ""), (text, "pos")]
    content = table(("id", "text", "label"), [(n, *row) for n, row in enumerate(rows)])
    assert pairs(content if has_id else table(rows=rows))[-1] == (text, "pos")


def test_indented_lines_in_a_tsv_cell_are_one_text(pairs):
    rows = [*ROWS, ("It fails:" + "\n\tat main" * 9 + "\nWhy?", "neg")]
    assert pairs(table(rows=rows, delimiter="\t")) == rows


def test_tsv_quotes_need_no_escapes(pairs):
    rows = [('"Opens here', "a"), ("plain", "b"), ('closes here"', "a"), ('"Never closed', "b"), ("end", "a")]
    assert pairs("text\tlabel\n" + "".join(f"{text}\t{label}\n" for text, label in rows), "data.tsv") == rows


def test_a_tsv_cell_of_two_lines_in_a_middle_column(pairs):
    assert pairs('id\ttext\tlabel\n1\t"One\ntwo"\ta\n', "data.tsv") == [("One\ntwo", "a")]


def test_a_short_row_ends_in_empty_cells_and_a_remark_beside_the_table_is_ignored(pairs, caplog):
    content = "text,label,\nfine,pos,\nno label\nslow,neg,ask Ann\n"
    assert pairs(content) == [("fine", "pos"), ("no label", None), ("slow", "neg")]
    assert "empty ones: 1, the first at line 3" in caplog.text


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ("text,label,\nfine,pos,\nbad,neg,\ncheap, but slow,neg\n", 4),
        ("label,text,\npos,fine,\nneg,bad,\nneg,cheap, but slow\n", 4),
        ("id,text,label\n1,A fine room,pos\n2,Cheap\nbut slow,neg\n3,A damp room,neg\n", 4),
        ("label,text\npos,A fine room\npos,Cheap\nbut slow\nneg,A damp room\nneg,No bed\n", 4),
        ("A fine room with a view.,pos\ntext,label\nThe bed was too hard.,pos\n", 1),
    ],
)
def test_a_split_text_or_a_row_above_the_header_is_an_error(read, content, line):
    with pytest.raises(UserError, match=f"line {line} "):
        read(content)


def test_a_repeated_column_name_is_numbered(pairs, caplog):
    assert pairs("text,label,text\nfirst,a,second\n", text=("text_3",)) == [("second", "a")]
    assert "More than one column is named 'text'" in caplog.text


def test_blank_rows_of_one_column_are_documents_except_at_the_end(texts):
    assert texts('text\nfine\n\n""\n   \n?!\n""\n\n\n') == ["fine", "", "", "   ", "?!", ""]


def test_an_empty_text_beside_another_cell_is_a_document(texts):
    assert texts("id,text\n1,\n2,fine\n3,  \n") == ["", "fine", "  "]


@pytest.mark.parametrize("header", ["text\n", "Answer\n", "Customer reviews\n", ""])
@pytest.mark.parametrize("extra", [[], ["It cost 1,000 dollars", "Bad"]])
def test_commas_in_one_column_are_text(texts, header, extra):
    lines = [*extra, *(f"Room {number} was cheap, but very slow" for number in range(6))]
    assert texts(header + "\n".join(lines)) == lines


def test_a_doubtful_header_of_one_column_must_be_named(texts):
    with pytest.raises(UserError, match=r"'Superb'.*--text"):
        texts("Superb\nNot for me\n")
    assert texts("Superb\nNot for me\n", text=("Superb",)) == ["Not for me"]


@pytest.mark.parametrize("text", ["👍😊👍", "★★★☆☆ ½", "\x1b[2Jred é", "❤️❤️ <b>é</b>"])
@pytest.mark.parametrize("n_rows", [1, 200])
def test_utf_8_is_never_taken_for_windows_1252(texts, text, n_rows):
    assert texts("text\n" + f"{text}\n" * n_rows) == [text] * n_rows


def test_a_file_too_large_to_detect_is_utf_8_unless_its_encoding_is_named(pairs, monkeypatch):
    monkeypatch.setattr("docstrata.corpus.tables.limits.DETECTED_BYTES", 100)
    assert pairs(table()) == pairs(table().encode("cp1252"), encoding="cp1252") == ROWS
    with pytest.raises(UserError, match="--encoding"):
        pairs(table().encode("cp1252"))


def test_windows_1252_after_megabytes_of_ascii(texts, caplog):
    content = "text\n" + ("word " * 400 + "\n") * 1100 + "A naïve café\n"
    assert texts(content.encode("cp1252"))[-1] == "A naïve café"
    assert "Windows-1252" in caplog.text


def test_utf_8_with_a_stray_control_character_keeps_its_accents(texts):
    lines = ["Casarès is good.", *["It is long \x96 but good."] * 3]
    assert texts("\n".join(["text", *lines]))[0].startswith("Casarès")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("shift", ["", "a", "aa"])
def test_a_character_on_the_edge_of_a_block(texts, encoding, shift):
    lines = [shift + "房间很干净😀" * 500] * 160
    assert texts("\n".join(["text", *lines]).encode(encoding)) == lines


@pytest.mark.parametrize(("text", "encoding"), [("房间很干净。服务太慢了。", "gbk"), ("Fine.", "utf-16-le")])
def test_other_encodings_must_be_named(pairs, text, encoding):
    content = f"text,label\n{text},a\n".encode(encoding)
    with pytest.raises(UserError, match="--encoding"):
        pairs(content)
    assert pairs(content, encoding=encoding) == [(text, "a")]


@pytest.mark.parametrize("encoding", ["ascii", "no-such-thing"])
def test_a_wrong_encoding_is_an_error(read, encoding):
    with pytest.raises(UserError, match="--encoding"):
        read(table(), encoding=encoding)
