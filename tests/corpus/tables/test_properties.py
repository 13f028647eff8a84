"""Seeded random files: a sound one reads back exactly, and a damaged one never crashes a reader."""

import csv
import gzip
import io
import json
import random
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from docstrata.system.errors import UserError
from tests.damage import damaged_copies

PIECES = [
    "word",
    "text",
    "label",
    "café",
    "房间",
    " ",
    ", ",
    ",",
    ";",
    "|",
    '"',
    "\n",
    "\\",
    "5",
    "{",
    "\u2028",
]
DAMAGE = [b"", b'"', b"\n", b",", b"\t", b"\0", b"\xff", b"\xc3", b"{", b"]", b"\r"]


def random_rows(generator):
    return [
        (
            "".join(generator.choices(PIECES, k=generator.randrange(12))),
            generator.choice(["pos", "neg", "01"]),
        )
        for _ in range(generator.randint(1, 12))
    ]


def delimited(rows, separator):
    out = io.StringIO()
    csv.writer(out, delimiter=separator).writerows([("text", "label"), *rows])
    return out.getvalue().encode()


@pytest.mark.parametrize("separator", ",;\t")
def test_whatever_the_csv_module_writes_reads_back(pairs, separator):
    generator = random.Random(0)
    for _ in range(100):
        rows = random_rows(generator)
        assert pairs(delimited(rows, separator)) == rows


def joined(rows, separator, quote):
    return "".join(separator.join(map(quote, row)) + "\n" for row in rows)


def spark_cell(cell):
    needs_quotes = any(mark in cell for mark in ',"\n')
    return '"' + cell.replace("\\", "\\\\").replace('"', '\\"') + '"' if needs_quotes else cell


def r_table(rows, separator, escaped_quote, corner):
    numbered = [(*corner, "text", "label"), *((str(number), *row) for number, row in enumerate(rows, 1))]
    return joined(numbered, separator, lambda cell: '"' + cell.replace('"', escaped_quote) + '"')


def parquet_bytes(objects):
    out = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(objects), out)
    return out.getvalue()


def as_objects(rows):
    return [{"text": text, "label": label} for text, label in rows]


def as_tasks(rows):
    return [
        {
            "data": {"text": text},
            "annotations": [{"result": [{"from_name": "a", "value": {"choices": [label]}}]}],
        }
        for text, label in rows
    ]


WRITERS = {
    "bars.csv": lambda rows: delimited(rows, "|").decode(),
    "quoted.csv": lambda rows: joined(
        [("text", "label"), *rows], ";", lambda cell: '"' + cell.replace('"', '""') + '"'
    ),
    "spark.csv": lambda rows: joined([("text", "label"), *rows], ",", spark_cell),
    "write.csv": lambda rows: r_table(rows, ",", '""', [""]),
    "write-table.txt": lambda rows: r_table(rows, " ", '\\"', []),
    "write-table.tsv": lambda rows: r_table(rows, "\t", '\\"', []),
    "lines.jsonl": lambda rows: "\n".join(json.dumps(row, ensure_ascii=False) for row in as_objects(rows)),
    "arrays.json": lambda rows: json.dumps(as_objects(rows[:2]), indent=1) + json.dumps(as_objects(rows[2:])),
    "tasks.json": lambda rows: json.dumps(as_tasks(rows)),
    "prodigy.jsonl": lambda rows: "\n".join(
        json.dumps({"text": text, "_input_hash": number, "accept": [label], "answer": "accept"})
        for number, (text, label) in enumerate(rows)
    ),
}


@pytest.mark.parametrize("name", [*WRITERS, "table.parquet", "book.xlsx"])
def test_any_table_in_any_format_reads_back_or_is_refused_with_a_cause(pairs, workbook, name):
    generator = random.Random(1)
    n_refused = 0
    for _ in range(15 if name == "book.xlsx" else 50):
        rows = random_rows(generator)
        if name == "spark.csv":  # only an escaped quote shows that backslashes are escapes
            rows.append(('a "quoted" word', "pos"))
        if name == "book.xlsx":
            content = workbook(Sheet=[("text", "label"), *rows])
        elif name == "table.parquet":
            content = parquet_bytes(as_objects(rows))
        else:
            text = WRITERS[name](rows).replace("\n", generator.choice(["\n", "\r\n"]))
            content = text.encode(generator.choice(["utf-8", "utf-8-sig", "utf-16"]))
            content = gzip.compress(content) if generator.random() < 0.3 else content
        try:
            assert pairs(content, name) == rows
        except UserError as error:
            assert name.startswith("write-table") and re.search(r"line \d+|--label|--text", str(error))
            assert any(text.endswith("\\") for text, _ in rows)  # R writes that as it does an escaped quote
            n_refused += 1
    assert n_refused < 25


@pytest.mark.parametrize("suffix", ["csv", "tsv", "csv.gz", "jsonl", "json", "parquet", "xlsx"])
def test_a_damaged_file_gives_documents_or_a_one_line_error(read, workbook, suffix):
    generator = random.Random(0)
    rows = random_rows(generator)
    objects = as_objects(rows)
    sound = {
        "csv": delimited(rows, ","),
        "tsv": delimited(rows, "\t"),
        "csv.gz": gzip.compress(delimited(rows, ","), mtime=0),
        "jsonl": "\n".join(map(json.dumps, objects)).encode(),
        "json": json.dumps(objects, indent=1).encode(),
        "parquet": parquet_bytes(objects),
        "xlsx": workbook(Sheet=[("text", "label"), *rows]).read_bytes(),
    }[suffix]

    copies = list(damaged_copies(sound, 40))
    for _ in range(80):
        content = bytearray(sound)
        for _ in range(generator.randint(1, 3)):
            start = generator.randrange(len(content) + 1)
            piece = generator.choice([*DAMAGE, generator.randbytes(2)])
            content[start : start + generator.choice([0, len(piece), len(piece), 9, 9999])] = piece
        copies.append(bytes(content))
    for content in copies:
        try:
            documents = read(content, f"a.{suffix}", labels=generator.choice(["required", "optional"]))
        except UserError as error:
            assert "\n" not in str(error)
        else:
            assert [document["row"] for document in documents] == list(range(1, len(documents) + 1))
