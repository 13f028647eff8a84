import logging

import pytest
import xlsxwriter

from docstrata.corpus.tables import TableOptions, open_documents


@pytest.fixture(autouse=True)
def _show_notes(caplog):
    caplog.set_level(logging.INFO, logger="docstrata")


@pytest.fixture
def opened(tmp_path):
    """Read a path, or else content saved under a name, and give the source with its `rows` and `labels`."""

    def opened(content, name="data.csv", labels="required", **options):
        path = content
        if isinstance(content, str | bytes):
            path = tmp_path / name
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        with open_documents(path, TableOptions(**options), labels) as source:
            source.rows = [row for batch in source.batches() for row in batch.to_pylist()]
        source.labels = [row["label"] for row in source.rows]
        return source

    return opened


@pytest.fixture
def read(opened):
    return lambda *args, **options: opened(*args, **options).rows


@pytest.fixture
def pairs(read):
    return lambda *args, **options: [(row["text"], row["label"]) for row in read(*args, **options)]


@pytest.fixture
def texts(read):
    return lambda *args, **options: [row["text"] for row in read(*args, labels="ignored", **options)]


@pytest.fixture
def workbook(tmp_path):
    """Save sheets, given as lists of rows, and return the workbook's path."""

    def workbook(**sheets):
        path = tmp_path / "book.xlsx"
        with xlsxwriter.Workbook(
            path, {"default_date_format": "yyyy-mm-dd", "nan_inf_to_errors": True}
        ) as book:
            for title, rows in sheets.items():
                sheet = book.add_worksheet(title)
                for number, row in enumerate(rows):
                    sheet.write_row(number, 0, row)
        return path

    return workbook
