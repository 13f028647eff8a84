"""Seeded random files: a sound one reads back exactly, and a damaged one never crashes a reader."""

import csv
import gzip
import io
import json
import random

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


@pytest.mark.parametrize("suffix", ["csv", "tsv", "csv.gz", "jsonl", "json", "parquet", "xlsx"])
def test_a_damaged_file_gives_documents_or_a_one_line_error(read, workbook, suffix):
    generator = random.Random(0)
    rows = random_rows(generator)
    objects = [{"text": text, "label": label} for text, label in rows]
    parquet = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(objects), parquet)
    sound = {
        "csv": delimited(rows, ","),
        "tsv": delimited(rows, "\t"),
        "csv.gz": gzip.compress(delimited(rows, ","), mtime=0),
        "jsonl": "\n".join(map(json.dumps, objects)).encode(),
        "json": json.dumps(objects, indent=1).encode(),
        "parquet": parquet.getvalue(),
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
